"""Reads the JSON exports of the authenticator apps, each by the shape that its exporter writes."""

import base64
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from qey.errors import QeyError
from qey.host.otp import bitwarden, links, names
from qey.host.otp.entries import Unfit, entry
from qey.host.otp.found import Item

VitalRecord = dict[str, Any]


def _aegis(record: VitalRecord) -> Iterator[Item]:
    info = record["info"]
    given = info | {"algorithm": info.get("algo")}
    yield entry(record.get("issuer"), record.get("name"), record["type"], info["secret"], given)


def _two_fas(record: VitalRecord) -> Iterator[Item]:
    otp = record.get("otp") or {}
    issuer, user = record.get("name") or otp.get("issuer"), otp.get("account") or otp.get("label")
    yield entry(issuer, user, otp.get("tokenType"), record["secret"], otp)


def _and_otp(record: VitalRecord) -> Iterator[Item]:
    issuer, user = record.get("issuer"), record.get("label")
    yield entry(issuer, user, record.get("type"), record["secret"], record)


def _free_otp(record: VitalRecord) -> Iterator[Item]:
    """FreeOTP+ writes a secret as Java's signed bytes, and a counter as one less than a link's."""
    issuer = record.get("issuerAlt") or record.get("issuerExt") or record.get("issuerInt")
    secret = b"".join(int.to_bytes(each, signed=True) for each in record["secret"])
    given = record | {"algorithm": record.get("algo"), "counter": record.get("counter", -1) + 1}
    yield entry(
        issuer, record.get("labelAlt") or record.get("label"), record["type"], secret, given
    )


def _proton(record: VitalRecord) -> Iterator[Item]:
    """Proton keeps a secret of Steam in base 32 with capitals, or else in base 64."""
    content = record["content"]
    scheme, _, secret = content["uri"].partition("://")
    if scheme == "steam" and not re.fullmatch("[A-Z2-7]*", secret):
        decoded = base64.b64decode(secret + "=" * (-len(secret) % 4), validate=True)
        yield entry("", content.get("name"), "steam", decoded, {})
    elif links.begins_with_link(content["uri"]):
        yield from links.read(content["uri"], user=content.get("name") if scheme == "steam" else "")
    else:
        raise ValueError


def _stratum(record: VitalRecord) -> Iterator[Item]:
    kind = {1: "hotp", 2: "totp", 3: "motp", 4: "steam", 5: "yandex"}[record["Type"]]
    given = {member.lower(): value for member, value in record.items()}
    given["algorithm"] = {0: "SHA1", 1: "SHA256", 2: "SHA512"}[record.get("Algorithm", 0)]
    yield entry(record.get("Issuer"), record.get("Username"), kind, record["Secret"], given)


class _App(NamedTuple):
    path: str  # the members that lead to the list of its entries
    read: Callable[[VitalRecord], Iterator[Item]]
    issuer: str  # the members that name an entry which is too damaged to read
    user: str


_APPS = {
    "Aegis": _App("db entries", _aegis, "issuer", "name"),
    "2FAS": _App("services", _two_fas, "name", "otp account"),
    "Bitwarden": _App("items", bitwarden.read_item, "name", "login username"),
    "Proton Authenticator": _App("entries", _proton, "content issuer", "content name"),
    "FreeOTP+": _App("tokens", _free_otp, "issuerExt", "label"),
    "andOTP": _App("", _and_otp, "issuer", "label"),
    "Stratum": _App("Authenticators", _stratum, "Issuer", "Username"),
}
NAMES = tuple(_APPS)

# The member that only an encrypted export has as text or as true, and the way to a plain export.
_ENCRYPTED = {
    "db": "in Aegis, under Settings, Import & Export, export as JSON with the encryption off",
    "servicesEncrypted": "in 2FAS, under Settings, 2FAS Backup, export a file without a password",
    "encryptedData": "in Ente, under Data, Export codes, choose plain text",
    "encrypted": "in Bitwarden, export the vault as .json, and not as .json (Encrypted)",
    "salt": "in Proton Authenticator, export without a password",
}


def read(export: object, file_name: object) -> Iterator[Item]:
    """Read each entry by itself, so that a damaged one is named and costs no other."""
    for member, advice in _ENCRYPTED.items():
        if (mark := _member(export, member)) and isinstance(mark, str | bool):
            raise QeyError(f"{file_name} is an encrypted export; for a plain one, {advice}.")
    for app in _APPS.values():
        records = _member(export, app.path)
        for place, record in enumerate(records if isinstance(records, list) else (), 1):
            try:
                yield from app.read(record)
            except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
                issuer, user = _member(record, app.issuer), _member(record, app.user)
                name = names.joined(issuer, user) if issuer or user else f"Entry {place:,}"
                yield Unfit(name, "it is damaged")


def _member(value: object, path: str) -> object:
    for name in path.split():
        value = value.get(name) if isinstance(value, dict) else None
    return value
