"""Reads Google Authenticator's export: a protocol buffer in an otpauth-migration link."""

import base64
from collections.abc import Iterator
from enum import IntEnum
from typing import Any

from qey.host.otp.entries import Entry, Unfit, entry
from qey.host.otp.found import Item, Page


class _Export(IntEnum):
    ACCOUNT = 1
    PAGES = 3
    PAGE_INDEX = 4
    ID = 5


class _Account(IntEnum):
    SECRET = 1
    USER = 2
    ISSUER = 3
    ALGORITHM = 4
    DIGITS = 5
    KIND = 6
    COUNTER = 7


# In each of these, 0 is what an absent field reads as.
_ALGORITHMS = {0: "SHA1", 1: "SHA1", 2: "SHA256", 3: "SHA512"}
_DIGITS = {0: 6, 1: 6, 2: 8, 3: 7}
_KINDS = {0: "totp", 1: "hotp", 2: "totp"}

_NUMBER, _BYTES = 0, 2  # the only wire types that the export uses
_MAX_PAGES = 200  # of ten accounts each, which fill a key
_NAME = "Google Authenticator's export"


def read(data: str) -> Iterator[Item]:
    """Give the accounts in the link's ``data``, and which page of the export they are on."""
    others: dict[int, Any] = {}
    count = 0
    try:
        # In a link that was not escaped, each plus sign has been read as a space.
        for number, value in _fields(base64.b64decode(data.replace(" ", "+") + "==")):
            if number == _Export.ACCOUNT:
                count += 1
                yield _entry(value, count)
            else:
                others[number] = value
        page = _page(others)
    except ValueError:
        yield Unfit(f"The rest of {_NAME}" if count else _NAME, "it is damaged or cut short")
    else:
        yield page if count else Unfit(_NAME, "it is empty")


def _page(fields: dict[int, Any]) -> Page:
    numbers = [fields.get(each, 0) for each in (_Export.ID, _Export.PAGES, _Export.PAGE_INDEX)]
    export, total, index = numbers
    if not all(isinstance(each, int) for each in numbers) or total > _MAX_PAGES:
        raise ValueError
    return Page(export, total, index + 1)


def _entry(message: Any, place: int) -> Entry:
    try:
        fields = dict(_fields(message))
        issuer, user = (
            fields.get(each, b"").decode(errors="replace")
            for each in (_Account.ISSUER, _Account.USER)
        )
    except (ValueError, TypeError, AttributeError):
        return Unfit(f"Entry {place} of {_NAME}", "it is damaged")
    given = {
        "algorithm": _ALGORITHMS.get(fields.get(_Account.ALGORITHM, 0), "other"),
        "digits": _DIGITS.get(fields.get(_Account.DIGITS, 0), 0),
        "counter": fields.get(_Account.COUNTER),
    }
    kind = _KINDS.get(fields.get(_Account.KIND, 0), "other")
    return entry(issuer, user, kind, fields.get(_Account.SECRET), given)


def _fields(data: bytes) -> Iterator[tuple[int, Any]]:
    """Give each field's number and value. Raises ValueError for a damaged message."""
    at = 0

    def varint() -> int:
        nonlocal at
        value = 0
        for place, byte in enumerate(data[at : at + 10]):
            value |= (byte & 0x7F) << 7 * place
            if byte < 0x80:
                at += place + 1
                return value
        raise ValueError

    while at < len(data):
        (number, wire_type), value = divmod(varint(), 8), varint()
        if wire_type == _NUMBER:
            yield number, value
        elif wire_type == _BYTES and at + value <= len(data):
            yield number, data[at : at + value]
            at += value
        else:
            raise ValueError
