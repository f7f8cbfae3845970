"""Accounts from what sites and apps give out: a secret in base 32, or an otpauth link."""

import base64
import binascii
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote

from qey.errors import Slip
from qey.shared.limits import normalized
from qey.shared.otp import USUAL_PERIOD, Account

LINK, GOOGLE_LINK = "otpauth://", "otpauth-migration://"


class Unfit(NamedTuple):
    """An entry that no key can take."""

    name: str
    why: str  # a clause


Entry = Account | Unfit


def entry(
    issuer: object, user: object, kind: object, secret: object, given: Mapping[str, Any]
) -> Entry:
    """``given`` may have an algorithm, digits, a period and a counter, as numbers or as text."""
    name = _name(issuer, user)
    kind = str(kind or "totp").lower()
    if kind not in ("totp", "hotp"):
        return Unfit(name, f"its codes are of the kind {kind[:20]}, which Qey does not make")
    numbers = {"digits": 6, "period": USUAL_PERIOD, "counter": 0}
    for member, usual in numbers.items():
        text = str(usual if given.get(member) in (None, "") else given[member])
        if not re.fullmatch("[0-9]{1,19}", text):
            return Unfit(name, f"its {member} is not a whole number")
        numbers[member] = int(text)
    try:
        key = secret if isinstance(secret, bytes) else base_32(str(secret or ""))
    except Slip:
        return Unfit(name, "its secret is not in base 32")
    algorithm = str(given.get("algorithm") or "SHA1").upper().replace("-", "")
    counts = kind == "hotp"
    account = Account(
        "", key, counts, algorithm, numbers["digits"], True, numbers["counter"] * counts
    )
    account = account.named(name, numbers["period"]).shortened()
    return Unfit(name, flaw) if (flaw := account.flaw()) else account


def _name(issuer: object, user: object) -> str:
    """As "issuer:user". A colon in the issuer would move a part of it to the user."""
    site, who = (_one_line(each) for each in (issuer, user))
    who = who.removeprefix(f"{site}:").strip()
    return ":".join(filter(None, (site.replace(":", " ") if who else site, who))) or "unnamed"


def _one_line(text: object) -> str:
    cleaned = "".join(each if each.isprintable() else " " for each in str(text or ""))
    return normalized(cleaned).strip()


def base_32(text: str) -> bytes:
    """Case, spaces, dashes and padding do not matter."""
    letters = re.sub(r"[\s=-]", "", text).upper()
    # As apps do, a last letter that begins no whole byte is dropped.
    letters = letters[: -1 if len(letters) % 8 in (1, 3, 6) and letters[-1].isalnum() else None]
    try:
        return base64.b32decode(letters + "=" * (-len(letters) % 8))
    except (binascii.Error, ValueError):
        raise Slip(
            "The secret must be in base 32: the letters A to Z and the digits 2 to 7."
        ) from None


def from_link(link: str, issuer: object = "", user: object = "") -> Iterator[Entry]:
    """``issuer`` and ``user`` serve for a link that has no name of its own."""
    scheme, _, rest = link.strip().partition("://")
    place, _, query = rest.partition("?")
    members = {name.lower(): value for name, value in parse_qsl(query)}
    if f"{scheme.lower()}://" == GOOGLE_LINK:
        yield from _from_google(members.get("data", ""))
        return
    kind, _, label = place.partition("/")
    before, colon, after = unquote(label).partition(":")
    site: object
    who: object
    site, who = members.get("issuer") or (before if colon else ""), after if colon else before
    if not who:
        site, who = site or issuer, user
    if '"trashed":true' in members.get("codedisplay", "").replace(" ", ""):
        yield Unfit(_name(site, who), "it is in Ente's bin")
    else:
        yield entry(site, who, members.get("encoder") or kind, members.get("secret"), members)


def _from_google(data: str) -> Iterator[Entry]:
    """Google Authenticator's export is a protocol buffer, with an account in each field 1."""
    try:
        text = data.replace(" ", "+")  # which a link that was not escaped turns it into
        fields = list(_fields(base64.b64decode(text + "==")))
        accounts = [dict(_fields(value)) for number, value in fields if number == 1]
        entries = [_google_entry(each) for each in accounts]
    except (ValueError, TypeError, AttributeError, IndexError):
        entries = []
    yield from entries or [Unfit("A Google Authenticator export", "it is damaged or empty")]


def _google_entry(fields: dict[int, Any]) -> Entry:
    given = {
        "algorithm": {0: "SHA1", 1: "SHA1", 2: "SHA256", 3: "SHA512"}.get(
            fields.get(4, 0), "other"
        ),
        "digits": {0: 6, 1: 6, 2: 8, 3: 7}.get(fields.get(5, 0), 0),
        "counter": fields.get(7),
    }
    issuer, user = (fields.get(number, b"").decode(errors="replace") for number in (3, 2))
    return entry(issuer, user, "hotp" if fields.get(6) == 1 else "totp", fields.get(1), given)


def _fields(data: bytes) -> Iterator[tuple[int, Any]]:
    """By number. The export has only numbers, and bytes after their length."""
    at = 0

    def number() -> int:
        nonlocal at
        value = 0
        for shift in range(0, 70, 7):
            value, at = value | (data[at] & 0x7F) << shift, at + 1
            if data[at - 1] < 0x80:
                return value
        raise ValueError

    while at < len(data):
        (field, wire_type), value = divmod(number(), 8), number()
        if wire_type == 0:
            yield field, value
        elif wire_type == 2 and at + value <= len(data):
            yield field, data[at : at + value]
            at += value
        else:
            raise ValueError
