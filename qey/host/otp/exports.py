"""The accounts in a file: another app's export, a list of links, or a picture of a QR code."""

import csv
import io
import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from qey.errors import QeyError
from qey.host.otp.links import GOOGLE_LINK, LINK, Entry, Unfit, entry, from_link

MAX_SIZE = 32 << 20
_MAX_PIXELS = 50_000_000
_PICTURES = {
    b"\x89PNG": "PNG",
    b"\xff\xd8\xff": "JPEG",
    b"GIF8": "GIF",
    b"RIFF": "WEBP",
    b"BM": "BMP",
}
_PLAIN_EXPORTS = {
    "Aegis": "under Settings, Import & Export, export as JSON with the encryption turned off",
    "2FAS": "under Settings, 2FAS Backup, export to a file without a password",
    "Ente": "under Data, Export codes, choose plain text",
    "Bitwarden": "export the vault as .json, and not as .json (Encrypted)",
}


def read(path: Path) -> list[Entry]:
    with path.open("rb") as file:
        return parse(file.read(MAX_SIZE + 1), path)


def parse(data: bytes, name: object) -> list[Entry]:
    """At least one. Nothing of the file but the names of its entries is ever repeated."""
    if len(data) > MAX_SIZE:
        raise QeyError(f"{name} is larger than the {MAX_SIZE >> 20} MiB that an export may have.")
    is_picture = data.startswith(tuple(_PICTURES))
    try:
        entries = list(_from_text(_scanned(data, name) if is_picture else _text(data, name), name))
    except (KeyError, TypeError, AttributeError, csv.Error):
        entries = []
    if not entries:
        raise QeyError(
            f"{name} has no accounts that Qey can find; it takes otpauth links, QR codes, and the "
            "exports of Aegis, 2FAS, Ente, Bitwarden and Google Authenticator."
        )
    return entries


def _text(data: bytes, name: object) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise QeyError(
            f"{name} is neither UTF-8 text nor a PNG or JPEG picture; if it is text, save it as "
            "UTF-8, and if it is encrypted, export it without a password."
        ) from None


def _scanned(data: bytes, name: object) -> str:
    """The text of every QR code in the picture."""
    import zxingcpp
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"):
            picture = Image.open(io.BytesIO(data), formats=list(_PICTURES.values()))
        if picture.width * picture.height > _MAX_PIXELS:
            raise Image.DecompressionBombError
        white = Image.new("RGBA", picture.size, "white")
        flat = Image.alpha_composite(white, picture.convert("RGBA")).convert("L")
    except Image.DecompressionBombError:
        raise QeyError(
            f"{name} has more than {_MAX_PIXELS:,} pixels; crop it to the code."
        ) from None
    except (OSError, ValueError, SyntaxError):
        raise QeyError(f"{name} is a damaged picture.") from None
    if codes := zxingcpp.read_barcodes(
        flat, zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode)
    ):
        return "\n".join(each.text for each in codes)
    raise QeyError(f"No QR code can be read in {name}.")


def _from_text(text: str, name: object) -> Iterator[Entry]:
    if text.lstrip().startswith("{"):
        yield from _from_json(text, name)
    elif "login_totp" in (heading := text.partition("\n")[0].lower()):
        if "login_totp" not in next(csv.reader([heading])):
            raise QeyError(
                f"{name} does not have plain commas between its columns; export it again."
            )
        for row in csv.DictReader(io.StringIO(heading + text[len(heading) :], newline="")):
            yield from _from_bitwarden(row["name"], row.get("login_username"), row["login_totp"])
    elif LINK in text.lower() or GOOGLE_LINK in text.lower():
        for number, line in enumerate(map(str.strip, text.splitlines()), 1):
            if line.lower().startswith((LINK, GOOGLE_LINK)):
                yield from from_link(line)
            elif line and not line.startswith("#"):
                yield Unfit(f"Line {number}", "it is no otpauth link")


def _from_json(text: str, name: object) -> Iterator[Entry]:
    try:
        export = json.loads(text)
    except RecursionError:
        raise QeyError(f"{name} is nested too deeply to be an export.") from None
    except ValueError:
        raise QeyError(f"{name} begins like JSON, but is damaged or cut short.") from None
    encrypted = {
        "Aegis": isinstance(export.get("db"), str),
        "2FAS": export.get("servicesEncrypted"),
        "Ente": export.get("encryptedData"),
        "Bitwarden": export.get("encrypted"),
    }
    for app in filter(encrypted.get, encrypted):
        raise QeyError(
            f"{name} is an encrypted export; for a plain one, in {app}, {_PLAIN_EXPORTS[app]}."
        )
    for each in export.get("db", {}).get("entries", ()):
        info = each["info"] | {"algorithm": each["info"].get("algo")}
        yield entry(each.get("issuer"), each.get("name"), each["type"], info.get("secret"), info)
    for each in export.get("services", ()):
        yield _from_2fas(each, each.get("otp") or {})
    for each in export.get("items", ()):
        login = each.get("login") or {}
        yield from _from_bitwarden(each.get("name"), login.get("username"), login.get("totp"))


def _from_2fas(service: dict[str, Any], otp: dict[str, Any]) -> Entry:
    issuer, user = service.get("name") or otp.get("issuer"), otp.get("account") or otp.get("label")
    return entry(issuer, user, otp.get("tokenType"), service.get("secret"), otp)


def _from_bitwarden(title: object, user: object, totp: str | None) -> Iterator[Entry]:
    """That is a link, a bare secret, or one after steam://. Most logins have none."""
    if totp and totp.strip().lower().startswith(LINK):
        yield from from_link(totp, title, user)
    elif totp:
        kind, _, secret = totp.rpartition("://")
        yield entry(title, user, kind, secret, {})
