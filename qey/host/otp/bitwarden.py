"""Reads the logins of Bitwarden's vault and of its authenticator, from JSON or CSV."""

import csv
import io
import itertools
from collections.abc import Iterator
from typing import Any

from qey.errors import QeyError
from qey.host.otp import links, names
from qey.host.otp.entries import Unfit, entry
from qey.host.otp.found import Item, Passkey
from qey.shared.otp import Account

TOTP_COLUMN = "login_totp"
DELIMITERS = ",;\t"  # a spreadsheet saves with the one of its locale
_MAX_HEADING_LINES = 10
_SHORTEST_SECRET = 10  # bytes, the fewest that sites give out
_LETTERS_JUDGED, _SHARE_OF_WORDS = 32, 0.6


def read_item(item: dict[str, Any]) -> Iterator[Item]:
    """Read one item of the JSON export. Most have neither a secret nor a passkey."""
    login = item.get("login") or {}
    title, user = item.get("name"), login.get("username")
    for _ in login.get("fido2Credentials") or ():
        yield Passkey(names.joined(title, user))
    yield from _read_field(title, user, login.get("totp") or "")


def csv_delimiter(text: str) -> str | None:
    """Give what separates the columns, or None if the text is not Bitwarden's CSV."""
    for line in text[: csv.field_size_limit()].splitlines()[:_MAX_HEADING_LINES]:
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter))
            if TOTP_COLUMN in _headings(cells):
                return delimiter
    return None


def read_csv(text: str, delimiter: str, file_name: object) -> Iterator[Item]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
    rows = itertools.dropwhile(lambda row: TOTP_COLUMN not in _headings(row), reader)
    try:
        headings = _headings(next(rows, []))
        for row in rows:
            cells = dict(zip(headings, row, strict=False))
            title, user = cells.get("name"), cells.get("login_username")
            totp = cells.get(TOTP_COLUMN, "")
            if not totp.strip() and any(map(str.strip, row[len(headings) :])):
                yield Unfit(names.joined(title, user), "its row has more cells than the heading")
            yield from _read_field(title, user, totp)
    except csv.Error:
        raise QeyError(
            f"{file_name} has a stray quotation mark or an overlong cell, at line "
            f"{reader.line_num:,} or before it; export it again."
        ) from None


def _headings(cells: list[str]) -> list[str]:
    return [each.strip().lower().replace(" ", "_") for each in cells]


def _read_field(title: object, user: object, totp: str) -> Iterator[Item]:
    """Read the field for the authenticator key. It takes any text, so some keep notes in it."""
    if links.begins_with_link(totp):
        yield from links.read(totp, title, user)
    elif totp.strip():
        bare = entry(title, user, "totp", totp, {})
        if isinstance(bare, Account) and not _looks_like_secret(totp, bare.secret):
            bare = Unfit(bare.name, "it has words, or too few letters, where a secret belongs")
        yield bare


def _looks_like_secret(text: str, secret: bytes) -> bool:
    is_one_case = text in (text.upper(), text.lower())
    return len(secret) >= _SHORTEST_SECRET and is_one_case and not _is_mostly_words(text)


def _is_mostly_words(text: str) -> bool:
    """Tell a sentence from random letters, by zxcvbn's lists of English words and of names."""
    if any(map(str.isdigit, text)):  # as 96 in 100 of the shortest secrets have
        return False
    from zxcvbn import zxcvbn

    letters = "".join(filter(str.isalpha, text))[:_LETTERS_JUDGED].lower()
    words = [each for each in zxcvbn(letters)["sequence"] if each["pattern"] == "dictionary"]
    return sum(len(each["token"]) for each in words) > _SHARE_OF_WORDS * len(letters)
