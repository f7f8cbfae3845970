"""Wraps a credential in its id, for one RP, and unwraps it. See docs/storage.md."""

import hmac
import struct
from typing import NamedTuple

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

from qey.crypto.algorithms import ALGORITHMS
from qey.crypto.symmetric import KeyWrap, derive
from qey.shared.kinds import BY_NUMBER, KEYS, RECORDS, Purpose
from qey.storage.contents.credential import Credential, CredProtect, Origin
from qey.storage.secrets.ring import NAME_SIZE

ID_SIZE = 64  # Apple's clients refuse a longer one

_VERSION_1, _VERSION_2, _VERSION_3 = b"\x01", b"\x02", b"\x03"
_MARK_SIZES = {_VERSION_2: 12, _VERSION_3: 8}
_CONTENT = struct.Struct(">32shB")  # seed, algorithm or seconds, flags
_CRED_PROTECT, _DISCOVERABLE, _THIRD_PARTY_PAYMENT, _LARGE_BLOB_KEY = 0x03, 0x04, 0x08, 0x10
_PURPOSE_SHIFT = 5
_MORE = struct.Struct(f">B{NAME_SIZE}s")  # from version 3 on: more flags, and a secret's name
_FROM_U2F, _HAS_UV_SECRET, _OUTLIVES_ROW = 0x01, 0x02, 0x04
_OWN_SITES = {purpose.rp_id_hash: purpose.rp_id_hash[:16] for purpose in (*KEYS, *RECORDS)}


class Traits(NamedTuple):
    """Holds all that an id's mark can tell a locked key."""

    algorithm: int
    discoverable: bool


def has_version_1_form(credential_id: bytes) -> bool:
    return len(credential_id) == ID_SIZE and credential_id.startswith(_VERSION_1)


def has_mark(credential_id: bytes) -> bool:
    return len(credential_id) == ID_SIZE and credential_id[:1] in _MARK_SIZES


def has_todays_form(credential_id: bytes) -> bool:
    return len(credential_id) == ID_SIZE and credential_id.startswith(_VERSION_3)


def _split(credential_id: bytes) -> tuple[bytes, bytes]:
    """Split an id into its body and its mark."""
    size = _MARK_SIZES[credential_id[:1]]
    return credential_id[:-size], credential_id[-size:]


def index(key: bytes, kind: bytes, value: bytes) -> bytes:
    """Compute the keyed hash by which the database knows a site, an id or an account."""
    return hmac.digest(key, kind + b"\0" + value, "sha256")[:16]


def index_key(secret: bytes) -> bytes:
    return derive(secret, "index")


def site_index(key: bytes, rp_id_hash: bytes) -> bytes:
    return index(key, b"rp", rp_id_hash)


def own_site(rp_id_hash: bytes) -> bytes | None:
    """Return the site index of one of Qey's own kinds, or None for any other RP.

    It is no secret, so that a locked key can count them.
    """
    return _OWN_SITES.get(rp_id_hash)


def record_site(purpose: Purpose) -> bytes:
    return _OWN_SITES[purpose.rp_id_hash]


def old_key_sites(secret: bytes) -> tuple[bytes, ...]:
    """Compute the secret site indexes that SSH and age keys had up to 1.2, in the order of KEYS."""
    return tuple(site_index(index_key(secret), purpose.rp_id_hash) for purpose in KEYS)


class Marks:
    """Makes and checks the end of an id, by which a key knows its own without opening it."""

    def __init__(self, key: bytes) -> None:
        self._key = key
        self._keyed = HMAC(key, SHA256())  # a locked key tries twenty marks for each id
        self._keyed.update(b"mark\0")

    def mark(self, body: bytes, rp_id_hash: bytes, traits: Traits | None) -> bytes:
        told = struct.pack(">h?", *traits) if traits else b""
        mac = self._keyed.copy()
        mac.update(body + rp_id_hash + told)
        return mac.finalize()[: ID_SIZE - len(body)]

    def read(self, credential_id: bytes, rp_id_hash: bytes) -> Traits | None:
        """Read an id's traits from its mark.

        Returns None for another key's id, another RP's, and one that a probe must not learn of.
        """
        if not has_mark(credential_id):
            return None
        body, mark = _split(credential_id)
        for traits in (Traits(number, kept) for number in ALGORITHMS for kept in (False, True)):
            if hmac.compare_digest(self.mark(body, rp_id_hash, traits), mark):
                return traits
        return None

    def is_hidden(self, credential_id: bytes, rp_id_hash: bytes) -> bool:
        """Tell whether an id is this key's, for this RP, and one that ``read`` hides."""
        if not has_mark(credential_id):
            return False
        body, mark = _split(credential_id)
        return hmac.compare_digest(self.mark(body, rp_id_hash, None), mark)

    def row_index(self, credential_id: bytes) -> bytes:
        return index(self._key, b"id", credential_id)


class Ids:
    def __init__(self, secret: bytes, marks: Marks) -> None:
        self._secret = secret
        self._wrap = KeyWrap(derive(secret, "credential id/2", 64))
        self.marks = marks

    def wrap(self, credential: Credential, rp_id_hash: bytes) -> bytes:
        body = _VERSION_3 + self._wrap.close(_pack(credential), _VERSION_3 + rp_id_hash)
        return body + self.marks.mark(body, rp_id_hash, _traits(credential))

    def unwrap(self, credential_id: bytes, rp_id_hash: bytes) -> Credential | None:
        if has_version_1_form(credential_id):
            from qey.storage import old_formats

            content = old_formats.open_version_1_id(self._secret, credential_id, rp_id_hash)
            return _unpack(content) if content else None
        if not has_mark(credential_id):
            return None
        body, mark = _split(credential_id)
        content = self._wrap.open(body[1:], body[:1] + rp_id_hash)
        if content is None:
            return None
        credential = _unpack(content)
        expected = self.marks.mark(body, rp_id_hash, _traits(credential))
        return credential if hmac.compare_digest(expected, mark) else None


def _traits(credential: Credential) -> Traits | None:
    hidden = credential.cred_protect == CredProtect.REQUIRED
    if hidden or credential.purpose != Purpose.SIGN_IN:
        return None
    return Traits(credential.algorithm, credential.discoverable)


def _pack(credential: Credential) -> bytes:
    flags = (
        credential.cred_protect
        | credential.discoverable * _DISCOVERABLE
        | credential.third_party_payment * _THIRD_PARTY_PAYMENT
        | credential.has_large_blob_key * _LARGE_BLOB_KEY
        | credential.purpose.number << _PURPOSE_SHIFT
    )
    signs_in = credential.purpose == Purpose.SIGN_IN  # any other purpose implies its algorithm
    number = credential.algorithm if signs_in else credential.touch_lasts
    from_u2f = credential.origin is Origin.U2F
    more = from_u2f * _FROM_U2F | bool(credential.uv_secret) * _HAS_UV_SECRET
    more |= credential.outlives_row * _OUTLIVES_ROW
    return _CONTENT.pack(credential.seed, number, flags) + _MORE.pack(more, credential.uv_secret)


def _unpack(content: bytes) -> Credential:
    seed, number, flags = _CONTENT.unpack_from(content)
    origin, uv_secret, more = Origin.OLD_ID, b"", 0
    if len(content) > _CONTENT.size:
        more, name = _MORE.unpack_from(content, _CONTENT.size)
        origin = Origin.U2F if more & _FROM_U2F else Origin.CTAP2
        uv_secret = name if more & _HAS_UV_SECRET else b""
    purpose = BY_NUMBER[flags >> _PURPOSE_SHIFT]
    signs_in = purpose == Purpose.SIGN_IN
    return Credential(
        seed,
        number if signs_in else purpose.algorithm,
        discoverable=bool(flags & _DISCOVERABLE),
        cred_protect=flags & _CRED_PROTECT,
        third_party_payment=bool(flags & _THIRD_PARTY_PAYMENT),
        has_large_blob_key=bool(flags & _LARGE_BLOB_KEY),
        purpose=purpose,
        touch_lasts=0 if signs_in else number,
        origin=origin,
        uv_secret=uv_secret,
        outlives_row=bool(more & _OUTLIVES_ROW),
    )
