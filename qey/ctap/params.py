"""Typed access to a request's maps, and the WebAuthn structures that several commands share."""

import hashlib
from typing import Any, TypeVar

from qey.ctap.status import CtapError, Status
from qey.storage.credential import User

T = TypeVar("T")
Reply = dict[int, Any]

PUBLIC_KEY = "public-key"
_MAX_NAME_SIZE = 64
_SHA256 = hashlib.sha256()  # a copy spares each request the look-up of the algorithm in OpenSSL


class Params:
    """A CBOR map. Keys that nobody asks for are ignored, as § 8 requires."""

    def __init__(self, value: Any, missing: Status = Status.MISSING_PARAMETER) -> None:
        if type(value) is not dict:
            raise CtapError(Status.CBOR_UNEXPECTED_TYPE)
        self.map: dict[Any, Any] = value
        self._missing = missing

    def __contains__(self, key: int | str) -> bool:
        return key in self.map

    def optional(self, key: int | str, kind: type[T]) -> T | None:
        return self.required(key, kind) if key in self.map else None

    def required(self, key: int | str, kind: type[T]) -> T:
        value = self.map.get(key)
        if type(value) is not kind:  # not isinstance, which takes True for an integer
            raise CtapError(Status.CBOR_UNEXPECTED_TYPE if key in self.map else self._missing)
        return value

    def unsigned(self, key: int | str) -> int | None:
        return self.required_unsigned(key) if key in self.map else None

    def required_unsigned(self, key: int | str) -> int:
        value = self.required(key, int)
        if value < 0:
            raise CtapError(Status.CBOR_UNEXPECTED_TYPE)
        return value

    def nested(self, key: int | str) -> "Params":
        """An optional map of further parameters, empty if it is absent."""
        return Params(self.map.get(key, {}))

    def strings(self, key: int | str) -> list[str]:
        if key not in self.map:
            return []
        items = self.required(key, list)
        if any(type(item) is not str for item in items):
            raise CtapError(Status.CBOR_UNEXPECTED_TYPE)
        return items


def structure(value: Any) -> Params:
    """A structure defined outside CTAP, in which a missing member is a wrong type (§ 8)."""
    return Params(value, missing=Status.CBOR_UNEXPECTED_TYPE)


def client_data_hash(value: bytes) -> bytes:
    if len(value) != 32:
        raise CtapError(Status.INVALID_LENGTH)
    return value


def hash_rp_id(rp_id: str) -> bytes:
    digest = _SHA256.copy()
    digest.update(rp_id.encode())
    return digest.digest()


def parse_descriptor(value: Any) -> bytes | None:
    """The id in a PublicKeyCredentialDescriptor, or None if its type is unknown."""
    fields = structure(value)
    credential_id = fields.required("id", bytes)
    fields.strings("transports")
    return credential_id if fields.required("type", str) == PUBLIC_KEY else None


def parse_descriptors(values: list[Any] | None) -> list[bytes] | None:
    """The ids in a list of descriptors. An empty list counts as absent."""
    if not values:
        return None
    return [found for found in map(parse_descriptor, values) if found is not None]


def descriptor(credential_id: bytes) -> dict[str, Any]:
    return {"id": credential_id, "type": PUBLIC_KEY}


def parse_user(value: Any) -> User:
    fields = structure(value)
    return User(fields.required("id", bytes), _name(fields, "name"), _name(fields, "displayName"))


def user_entity(user: User, *, with_names: bool) -> dict[str, Any]:
    names = {"name": user.name, "displayName": user.display_name} if with_names else {}
    return {"id": user.id} | {member: name for member, name in names.items() if name}


def _name(fields: Params, member: str) -> str:
    """A name, shortened between two characters: WebAuthn § 6.4.1."""
    if member not in fields.map:
        return ""
    return fields.required(member, str).encode()[:_MAX_NAME_SIZE].decode(errors="ignore")
