"""Reads and writes otpauth links, which sites and apps give accounts out as."""

import base64
import re
from collections.abc import Iterator
from urllib.parse import parse_qsl, quote, unquote, urlencode

from qey.host.otp import google, names
from qey.host.otp.entries import Entry, Unfit, entry
from qey.host.otp.formatting import is_steam
from qey.host.otp.found import Item
from qey.shared.otp import Account

MAX_LENGTH = 16_384  # of one link, which is twice what any QR code holds
_MAX_MEMBERS = 50
_SCHEME = "(?:otpauth|otpauth-migration|steam)://"
_START = re.compile(_SCHEME, re.IGNORECASE | re.ASCII)
_AROUND = " \t\r\n\xa0\"',;<>"  # what lists, spreadsheets and mail put around a link
_ESCAPED_AMPERSAND = re.compile("&(?:amp;|#0?38;|#x26;)+", re.IGNORECASE)


def has_link(text: str) -> bool:
    return bool(_START.search(text))


def begins_with_link(text: str) -> bool:
    return bool(_START.match(text.lstrip(_AROUND)))


def read(text: str, issuer: object = "", user: object = "") -> Iterator[Item]:
    """Read each link in a text that begins with one, even if nothing separates them.

    ``issuer`` and ``user`` serve for a link that lacks its own.
    """
    start = _START.search(text)
    while start:
        following = _START.search(text, start.end())
        rest = text[start.end() : following.start() if following else None]
        yield from _read_one(start[0].lower(), rest.rstrip(_AROUND), issuer, user)
        start = following


def write(account: Account) -> str:
    """Make the link that gives another app the account."""
    issuer, colon, _ = account.name.partition(":")
    # An app that cannot make Steam's codes refuses that kind, where "totp" would give wrong ones.
    kind = "hotp" if account.is_hotp else "steam" if is_steam(account) else "totp"
    members: dict[str, object] = {"secret": base64.b32encode(account.secret).decode().rstrip("=")}
    if colon:
        members["issuer"] = issuer
    members["algorithm"] = account.algorithm
    if kind != "steam":
        members["digits"] = account.digits
    members |= {"counter": account.counter} if account.is_hotp else {"period": account.period}
    label = ":".join(quote(each, safe="") for each in account.name.split(":", 1))
    return f"otpauth://{kind}/{label}?{urlencode(members, quote_via=quote)}"


def _read_one(scheme: str, rest: str, issuer: object, user: object) -> Iterator[Item]:
    place, _, query = rest[:MAX_LENGTH].partition("?")
    kind, _, label = place.partition("/")
    query = _ESCAPED_AMPERSAND.sub("&", query)  # as in a link copied from a page's source
    if scheme == "steam://":
        yield entry(issuer, user, "steam", rest, {})
    elif len(rest) > MAX_LENGTH or query.count("&") > _MAX_MEMBERS:
        yield Unfit(names.joined(issuer, unquote(label) or user), "its link is too long")
    elif scheme == "otpauth-migration://":
        yield from google.read(dict(parse_qsl(query)).get("data", ""))
    else:
        yield _from_otpauth(kind, label, query, issuer, user)


def _from_otpauth(kind: str, label: str, query: str, issuer: object, user: object) -> Entry:
    pairs = [(name.lower(), value) for name, value in parse_qsl(query, keep_blank_values=True)]
    members = dict(pairs)
    own_issuer, own_user = _split_label(label, members.get("issuer", ""))
    issuer, user = own_issuer or issuer, own_user or user
    if query.lower().count("secret=") > 1:
        return Unfit(names.joined(issuer, user), "its link has more than one secret")
    for member in ("algorithm", "digits", "period", "counter"):
        if len({value for name, value in pairs if name == member}) > 1:
            return Unfit(names.joined(issuer, user), f'its link has more than one "{member}"')
    if '"trashed":true' in members.get("codedisplay", "").replace(" ", ""):
        return Unfit(names.joined(issuer, user), "it is in Ente's bin")
    # Stratum marks Steam's accounts with "&steam", and KeePassXC with "&encoder=steam".
    kind = "steam" if "steam" in members else members.get("encoder") or kind
    return entry(issuer, user, kind, members.get("secret"), members)


def _split_label(label: str, issuer: str) -> tuple[str, str]:
    """Give the issuer and the user. Either may have colons, and any colon may be escaped."""
    text = unquote(label)
    if issuer and text.startswith(f"{issuer}:"):
        return issuer, text.removeprefix(f"{issuer}:")
    *before, user = map(unquote, label.split(":", 1)) if ":" in label else text.split(":", 1)
    return issuer or "".join(before), user
