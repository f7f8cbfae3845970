"""Checks the limits of each file of an import, and hands it to the reader for its kind."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from qey.errors import QeyError
from qey.host.otp import apps, bitwarden, links, pictures
from qey.host.otp.entries import Unfit
from qey.host.otp.found import Found, Item
from qey.shared.words import listed, visible

MAX_SIZE = 32 << 20
MAX_PARTS = 1_000_000  # lines, cells or JSON values, each of which takes far more than its bytes


def read(paths: Iterable[Path]) -> Found:
    return parse((path, _content(path)) for path in paths)


def parse(files: Iterable[tuple[object, bytes]]) -> Found:
    """Read files, each given as its name and its content. One that has no entry is refused.

    No message repeats anything of a file but the names of its entries.
    """
    found = Found()
    for file, data in files:
        name, before = visible(str(file)), len(found)
        found.extend(_items(data, name))
        if len(found) == before:
            raise QeyError(
                f"{name} has no accounts that Qey can find; it takes otpauth links, QR codes, and "
                f"the exports of {listed([*apps.NAMES, 'Ente', 'Google Authenticator'])}."
            )
    return found


def _content(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_SIZE + 1)


def _items(data: bytes, name: object) -> Iterator[Item]:
    if len(data) > MAX_SIZE:
        raise QeyError(f"{name} is larger than the {MAX_SIZE >> 20} MiB that an export may have.")
    if pictures.is_picture(data):
        return _from_picture(data, name)
    text = _decoded(data, name)
    if re.match(r"\s*[{\[]", text):
        _require_few_parts(text, ",[{", name)
        return apps.read(_json(text, name), name)
    if re.match(r"\s*<(!doctype|html)", text, re.IGNORECASE):
        raise QeyError(f"{name} is a web page; export the accounts as plain text or JSON.")
    delimiter = bitwarden.csv_delimiter(text)
    _require_few_parts(text, f"\r\n{delimiter or ''}", name)
    return bitwarden.read_csv(text, delimiter, name) if delimiter else _from_lines(text, name)


def _decoded(data: bytes, name: object) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise QeyError(
            f"{name} is neither UTF-8 text nor a PNG or JPEG picture; if it is text, save it as "
            "UTF-8, and if it is encrypted, export it without a password."
        ) from None


def _require_few_parts(text: str, separators: str, name: object) -> None:
    if sum(map(text.count, separators)) > MAX_PARTS:
        raise QeyError(
            f"{name} has more than the {MAX_PARTS:,} lines or values that an export may."
        )


def _json(text: str, name: object) -> object:
    try:
        return json.loads(text)
    except RecursionError:
        raise QeyError(f"{name} is nested too deeply to be an export.") from None
    except ValueError as error:
        where = f" at line {error.lineno:,}" if isinstance(error, json.JSONDecodeError) else ""
        raise QeyError(f"{name} begins like JSON, but is damaged or cut short{where}.") from None


def _from_picture(data: bytes, name: object) -> Iterator[Item]:
    for text in pictures.scan(data, name):
        if links.begins_with_link(text):
            yield from links.read(text)
        else:
            yield Unfit(f"A QR code in {name}", "it is no otpauth link")


def _from_lines(text: str, name: object) -> Iterator[Item]:
    if not links.has_link(text):
        return
    for number, line in enumerate(re.split("\r\n?|\n", text), 1):
        if links.begins_with_link(line):
            yield from links.read(line)
        elif line.strip() and not line.lstrip().startswith("#"):
            yield Unfit(f"Line {number:,} of {name}", "it does not begin with an otpauth link")
