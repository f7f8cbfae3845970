"""Defines a credential, and the passkey that a discoverable one is stored as."""

from enum import Enum, auto
from typing import Any, NamedTuple

from qey.crypto.symmetric import derive
from qey.shared.kinds import Purpose

# git and pam-u2f cannot ask for a PIN, so to seal theirs would shut an owner out of their computer.
_LOGINS = ("ssh:", "pam://")
_COUNTER_OFFSETS = 1 << 28

# What a row seals: the id, the RP id's hash, the RP id, a handle, two names, and some bytes.
RowFields = tuple[Any, ...]


class Origin(Enum):
    """Tells how a credential was made, which fixes its counter and its backup flags for good.

    A site may refuse a credential that begins or ceases to count, or to be backup eligible.
    """

    CTAP2 = auto()  # it sends a counter of 0, and is backup eligible
    U2F = auto()  # it counts from an offset of its own, and has no flags
    OLD_ID = auto()  # of version 1 or 2: it sends the key's one counter, and no backup flag


class CredProtect:
    """Names the levels of § 12.1."""

    OPTIONAL = 1
    OPTIONAL_WITH_LIST = 2
    REQUIRED = 3


class Credential(NamedTuple):
    """Holds the content of a credential id."""

    seed: bytes
    algorithm: int
    discoverable: bool = False
    cred_protect: int = CredProtect.OPTIONAL
    third_party_payment: bool = False
    has_large_blob_key: bool = False
    purpose: Purpose = Purpose.SIGN_IN
    touch_lasts: int = 0  # seconds; never for signing in
    origin: Origin = Origin.CTAP2
    uv_secret: bytes = b""  # the name of the ring's secret that its verified hmac-secret also takes
    outlives_row: bool = False  # a passkey that signs without its row: see ``Vault.find``

    def needs_sealing(self, rp_id: str) -> bool:
        """Tell whether it opens an account alone, or has clients that can all ask for the PIN."""
        passkey = self.discoverable and not is_login(rp_id)
        return passkey or self.cred_protect == CredProtect.REQUIRED

    def counter_offset(self) -> int:
        """Derive the offset that keeps two sites from seeing that they have one key's counter."""
        if self.origin is not Origin.U2F:
            return 0
        return int.from_bytes(derive(self.seed, "counter offset", 4)) % _COUNTER_OFFSETS

    def large_blob_key(self) -> bytes | None:
        return derive(self.seed, "largeBlobKey") if self.has_large_blob_key else None

    def __repr__(self) -> str:
        return f"<credential for algorithm {self.algorithm}>"


class User(NamedTuple):
    id: bytes
    name: str = ""
    display_name: str = ""


class Passkey(NamedTuple):
    credential_id: bytes
    rp_id_hash: bytes
    rp_id: str
    user: User
    cred_blob: bytes = b""

    @classmethod
    def from_row(cls, fields: RowFields) -> "Passkey":
        credential_id, rp_id_hash, rp_id, *user, cred_blob = fields
        return cls(credential_id, rp_id_hash, rp_id, User(*user), cred_blob)

    def to_row(self) -> RowFields:
        return self.credential_id, self.rp_id_hash, self.rp_id, *self.user, self.cred_blob


class Found(NamedTuple):
    """Holds a credential of this key, with its passkey if it is discoverable."""

    id: bytes
    credential: Credential
    secret: int  # the place in the ring of the one that wraps it
    passkey: Passkey | None = None
    position: int = 0  # of its row, if it has one
    aside: bool = False  # see ``Row.aside``


def is_login(rp_id: str) -> bool:
    return rp_id.startswith(_LOGINS)
