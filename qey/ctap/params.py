"""Reads a request's maps with their types, and the structures that several commands share."""

import hashlib
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

from qey.ctap import cbor
from qey.ctap.status import MESSAGE_ENCODING, CtapError, Status, Step
from qey.shared.limits import MAX_NAME_SIZE
from qey.storage.contents.credential import User

T = TypeVar("T")
Reply = dict[IntEnum, Any]
MapKey = IntEnum | str

PUBLIC_KEY = "public-key"


class Params:
    """Reads the members of a CBOR map, and checks their types.

    Keys that nobody asks for are ignored, as § 8 requires.
    """

    def __init__(
        self, value: Any, missing: Status = Status.MISSING_PARAMETER, encoded: bytes = b""
    ) -> None:
        if type(value) is not dict:
            raise CtapError(Status.CBOR_UNEXPECTED_TYPE, "a map was expected", MESSAGE_ENCODING)
        self.map: dict[Any, Any] = value
        self._missing = missing
        self._encoded = encoded

    @classmethod
    def decode(cls, data: bytes) -> "Params":
        return cls(cbor.decode(data) if data else {}, encoded=data)

    def __contains__(self, key: MapKey) -> bool:
        return key in self.map

    def required(self, key: MapKey, kind: type[T]) -> T:
        if key not in self.map:
            raise CtapError(self._missing, f"{spec_name(key)} is missing", MESSAGE_ENCODING)
        value = self.map[key]
        if type(value) is not kind:  # not isinstance, which takes True for an integer
            raise _wrong_type(key)
        return value

    def optional(self, key: MapKey, kind: type[T]) -> T | None:
        return self.required(key, kind) if key in self.map else None

    def required_unsigned(self, key: MapKey) -> int:
        value = self.required(key, int)
        if value < 0:
            raise _wrong_type(key)
        return value

    def unsigned(self, key: MapKey) -> int | None:
        return self.required_unsigned(key) if key in self.map else None

    def nested(self, key: MapKey) -> "Params":
        """Read an optional map of further parameters, which is empty if it is absent."""
        return Params(self.optional(key, dict) or {})

    def strings(self, key: MapKey) -> list[str]:
        items = self.optional(key, list) or []
        if any(type(item) is not str for item in items):
            raise _wrong_type(key)
        return items

    def as_sent(self, key: MapKey) -> bytes:
        """Return the very bytes of a member, which a MAC covers, or none if it is absent."""
        return cbor.encoded_member(self._encoded, key) if key in self.map else b""


def spec_name(key: MapKey) -> str:
    """Return the specification's name for a member.

    The key is one that a command asks for, and so never text from the host.
    """
    return key if isinstance(key, str) else key.name


def _wrong_type(key: MapKey) -> CtapError:
    return CtapError(
        Status.CBOR_UNEXPECTED_TYPE, f"{spec_name(key)} has the wrong type", MESSAGE_ENCODING
    )


class PinAuth(NamedTuple):
    """Holds a request's pinUvAuthParam and pinUvAuthProtocol."""

    param: bytes | None
    protocol: int | None

    @classmethod
    def parse(cls, params: Params, param: IntEnum, protocol: IntEnum) -> "PinAuth":
        return cls(params.optional(param, bytes), params.unsigned(protocol))

    def required(self, step: Step) -> bytes:
        if self.param is None:
            raise CtapError(
                Status.PUAT_REQUIRED, "this needs the PIN: pinUvAuthParam is missing", step
            )
        return self.param


def structure(value: Any) -> Params:
    """Read a structure defined outside CTAP, in which a missing member is a wrong type (§ 8)."""
    return Params(value, missing=Status.CBOR_UNEXPECTED_TYPE)


def client_data_hash(value: bytes) -> bytes:
    if len(value) != 32:
        raise CtapError(
            Status.INVALID_LENGTH, "clientDataHash is not 32 bytes long", MESSAGE_ENCODING
        )
    return value


def hash_rp_id(rp_id: str) -> bytes:
    return hashlib.sha256(rp_id.encode()).digest()


def parse_descriptor(value: Any) -> bytes | None:
    """Return the id in a PublicKeyCredentialDescriptor, or None if its type is unknown."""
    fields = structure(value)
    credential_id = fields.required("id", bytes)
    fields.strings("transports")
    return credential_id if fields.required("type", str) == PUBLIC_KEY else None


def parse_descriptors(values: list[Any] | None) -> list[bytes] | None:
    """Return the ids in a list of descriptors. An empty list counts as absent."""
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
    """Read a name, and shorten a long one between two characters (WebAuthn § 6.4.1)."""
    name = fields.optional(member, str) or ""
    return name.encode()[:MAX_NAME_SIZE].decode(errors="ignore")
