"""The steps that makeCredential (§ 6.1.2) and getAssertion (§ 6.2.2) have in common."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from qey.ctap import cbor
from qey.ctap.key import Key
from qey.ctap.params import Params, hash_rp_id
from qey.ctap.status import CtapError, Status
from qey.ctap.token import Permission, Token
from qey.storage.credential import CredProtect, Found
from qey.storage.errors import StoreDamaged

# Windows, Chrome and Firefox register with these only to learn which key the user touches. They
# get a valid answer with a random id, and nothing is kept.
TOUCH_ONLY_RPS = set(map(hash_rp_id, ("SelectDevice", ".dummy", "make.me.blink")))

_USER_PRESENT, _USER_VERIFIED, _ATTESTED_CREDENTIAL, _EXTENSIONS = 0x01, 0x04, 0x40, 0x80


class Options(NamedTuple):
    rk: bool | None = None
    up: bool | None = None
    uv: bool | None = None

    @classmethod
    def parse(cls, options: Params) -> "Options":
        get = options.optional
        return cls(get("rk", bool), get("up", bool), get("uv", bool))


class PinAuth(NamedTuple):
    """pinUvAuthParam and pinUvAuthProtocol"""

    param: bytes | None
    protocol: int | None


def check_pin_auth(key: Key, auth: PinAuth) -> None:
    """Steps 1 and 2. A zero-length pinUvAuthParam is how a platform asks for a mere touch."""
    if auth.param == b"":
        key.require_touch(Status.OPERATION_DENIED)
        raise CtapError(Status.PIN_INVALID if key.store.record.has_pin else Status.PIN_NOT_SET)
    if auth.param is not None:
        key.protocol(auth.protocol)


def refuse_built_in_uv(options: Options, auth: PinAuth) -> None:
    if options.uv and auth.param is None:
        raise CtapError(Status.INVALID_OPTION)


def enforce_always_uv(key: Key, auth: PinAuth) -> None:
    if key.store.always_uv and (auth.param is None or not key.store.record.has_pin):
        raise CtapError(Status.PUAT_REQUIRED)


def verify_user(
    key: Key, auth: PinAuth, client_data_hash: bytes, rp_id_hash: bytes, permission: Permission
) -> Token | None:
    """The token that verifies the user, now tied to this RP; None leaves the "uv" bit false."""
    if auth.param is None or not key.store.record.has_pin:
        return None
    token = key.authorize(auth.protocol, client_data_hash, auth.param, permission)
    token.require_scope(rp_id_hash)
    token.rp_id_hash = rp_id_hash
    return token


def first_listed(
    key: Key, ids: Iterable[bytes], rp_id_hash: bytes, *, verified: bool
) -> Found | None:
    """The first id that is this key's, for this RP, and not hidden by credProtect.

    An id that the store cannot look up does not stop the others, but is never reported as absent.
    """
    vault = key.store.vault()
    if vault is None:
        return None
    damage = None
    for credential_id in ids:
        try:
            found = vault.find(credential_id, rp_id_hash)
        except StoreDamaged as error:
            damage = error
            continue
        if found and (verified or found.credential.cred_protect < CredProtect.REQUIRED):
            return found
    if damage:
        raise damage
    return None


def collect_user_presence(key: Key) -> None:
    key.require_touch(Status.OPERATION_DENIED)
    if key.token:
        key.token.consume()


def authenticator_data(
    rp_id_hash: bytes,
    *,
    present: bool,
    verified: bool,
    count: int,
    attested: bytes = b"",
    extensions: dict[str, Any],
) -> bytes:
    """WebAuthn § 6.1"""
    flags = (
        present * _USER_PRESENT
        | verified * _USER_VERIFIED
        | bool(attested) * _ATTESTED_CREDENTIAL
        | bool(extensions) * _EXTENSIONS
    )
    outputs = cbor.encode(extensions) if extensions else b""
    return rp_id_hash + bytes([flags]) + count.to_bytes(4) + attested + outputs
