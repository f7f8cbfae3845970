"""authenticatorClientPIN: § 6.5.5."""

import hashlib
import hmac
from collections.abc import Callable
from typing import Any, NamedTuple

from qey.ctap.key import Key
from qey.ctap.params import Params, Reply, hash_rp_id
from qey.ctap.pin_protocols import PinProtocol, SharedSecret
from qey.ctap.status import CtapError, Status
from qey.ctap.token import DEFINED_PERMISSIONS, Permission, Token

MAX_PIN_SIZE = 63
MAX_WRONG_PINS_IN_A_ROW = 3

_PROTOCOL, _SUBCOMMAND, _KEY_AGREEMENT, _AUTH_PARAM, _NEW_PIN_ENC, _PIN_HASH_ENC = range(1, 7)
_PERMISSIONS, _RP_ID = 0x09, 0x0A
_PADDED_PIN_SIZE = 64
_PIN_HASH_SIZE = 16
_FOR_ONE_RP = Permission.MAKE_CREDENTIAL | Permission.GET_ASSERTION


class _NewPin(NamedTuple):
    hash: bytes
    length: int  # in code points


def client_pin(key: Key, params: Params) -> Reply:
    subcommand = _SUBCOMMANDS.get(params.required_unsigned(_SUBCOMMAND))
    if subcommand is None:
        raise CtapError(Status.INVALID_SUBCOMMAND)
    return subcommand(key, params)


def _get_pin_retries(key: Key, params: Params) -> Reply:
    """§ 6.5.5.2"""
    reply: Reply = {0x03: key.store.record.pin_retries}
    if key.env.power.wrong_pins >= MAX_WRONG_PINS_IN_A_ROW:
        reply[0x04] = True  # powerCycleState
    return reply


def _get_key_agreement(key: Key, params: Params) -> Reply:
    """§ 6.5.5.4"""
    return {0x01: key.protocol(params.unsigned(_PROTOCOL)).public_key()}


def _set_pin(key: Key, params: Params) -> Reply:
    """§ 6.5.5.5, step 5"""
    new_pin_enc = params.required(_NEW_PIN_ENC, bytes)
    auth_param = params.required(_AUTH_PARAM, bytes)
    protocol, peer = _key_agreement(key, params)
    if key.store.record.has_pin:
        raise CtapError(Status.PIN_AUTH_INVALID)
    shared_secret = protocol.decapsulate(peer)
    shared_secret.require_authentic(new_pin_enc, auth_param)
    key.store.set_pin(*_decrypt_new_pin(key, shared_secret, new_pin_enc))
    return {}


def _change_pin(key: Key, params: Params) -> Reply:
    """§ 6.5.5.6, step 5"""
    new_pin_enc = params.required(_NEW_PIN_ENC, bytes)
    pin_hash_enc = params.required(_PIN_HASH_ENC, bytes)
    auth_param = params.required(_AUTH_PARAM, bytes)
    protocol, peer = _key_agreement(key, params)
    _require_attempt_left(key)
    shared_secret = protocol.decapsulate(peer)
    shared_secret.require_authentic(new_pin_enc + pin_hash_enc, auth_param)
    pin_hash = _check_pin(key, shared_secret, pin_hash_enc)
    new_pin = _decrypt_new_pin(key, shared_secret, new_pin_enc)
    if key.store.record.force_pin_change and hmac.compare_digest(new_pin.hash, pin_hash):
        raise CtapError(Status.PIN_POLICY_VIOLATION)
    key.token = None
    key.store.set_pin(*new_pin)  # which also renews the persistent token
    return {}


def _get_pin_token(key: Key, params: Params) -> Reply:
    """§ 6.5.5.7.1"""
    pin_hash_enc = params.required(_PIN_HASH_ENC, bytes)
    protocol, peer = _key_agreement(key, params)
    if _PERMISSIONS in params or _RP_ID in params:
        raise CtapError(Status.INVALID_PARAMETER)
    _require_attempt_left(key)
    shared_secret = protocol.decapsulate(peer)
    _check_pin(key, shared_secret, pin_hash_enc)
    if key.store.record.force_pin_change:
        raise CtapError(Status.PIN_INVALID)
    return _issue(key, shared_secret, _FOR_ONE_RP | Permission.CREDENTIAL_MANAGEMENT_PREVIEW, None)


def _get_token_with_permissions(key: Key, params: Params) -> Reply:
    """§ 6.5.5.7.2, with the persistent token of CTAP 2.3"""
    pin_hash_enc = params.required(_PIN_HASH_ENC, bytes)
    requested = params.required_unsigned(_PERMISSIONS)
    permissions = Permission(requested & DEFINED_PERMISSIONS)
    rp_id = (params.required if permissions & _FOR_ONE_RP else params.optional)(_RP_ID, str)
    protocol, peer = _key_agreement(key, params)
    if requested == 0:
        raise CtapError(Status.INVALID_PARAMETER)
    persistent = permissions == Permission.PERSISTENT_READ_ONLY
    if not persistent and permissions & (
        Permission.BIO_ENROLLMENT | Permission.PERSISTENT_READ_ONLY
    ):
        raise CtapError(Status.UNAUTHORIZED_PERMISSION)
    _require_attempt_left(key)
    shared_secret = protocol.decapsulate(peer)
    _check_pin(key, shared_secret, pin_hash_enc)
    if key.store.record.force_pin_change:
        raise CtapError(Status.PIN_POLICY_VIOLATION)
    if persistent:
        token = key.store.ensure_vault().persistent_token(key.store.record.token_nonce)
        return {0x02: shared_secret.encrypt(token)}
    return _issue(key, shared_secret, permissions, rp_id)


_SUBCOMMANDS: dict[int, Callable[[Key, Params], Reply]] = {
    0x01: _get_pin_retries,
    0x02: _get_key_agreement,
    0x03: _set_pin,
    0x04: _change_pin,
    0x05: _get_pin_token,
    0x09: _get_token_with_permissions,
}


def _key_agreement(key: Key, params: Params) -> tuple[PinProtocol, dict[Any, Any]]:
    peer = params.required(_KEY_AGREEMENT, dict)
    return key.protocol(params.unsigned(_PROTOCOL)), peer


def _require_attempt_left(key: Key) -> None:
    if not key.store.record.has_pin:
        raise CtapError(Status.PIN_NOT_SET)
    if key.store.record.pin_retries == 0:
        raise CtapError(Status.PIN_BLOCKED)
    if key.env.power.wrong_pins >= MAX_WRONG_PINS_IN_A_ROW:
        raise CtapError(Status.PIN_AUTH_BLOCKED)


def _check_pin(key: Key, shared_secret: SharedSecret, pin_hash_enc: bytes) -> bytes:
    """Return the PIN hash if it is right. The attempt is paid for before it is compared."""
    power = key.env.power
    key.store.charge_pin_attempt()
    power.set_wrong_pins(power.wrong_pins + 1)
    pin_hash = shared_secret.decrypt(pin_hash_enc)
    if pin_hash and len(pin_hash) == _PIN_HASH_SIZE and key.store.try_pin(pin_hash):
        power.set_wrong_pins(0)
        return pin_hash
    shared_secret.protocol.regenerate()
    _require_attempt_left(key)
    raise CtapError(Status.PIN_INVALID)


def _decrypt_new_pin(key: Key, shared_secret: SharedSecret, new_pin_enc: bytes) -> _NewPin:
    padded = shared_secret.decrypt(new_pin_enc)
    if padded is None:
        raise CtapError(Status.PIN_AUTH_INVALID)
    if len(padded) != _PADDED_PIN_SIZE:
        raise CtapError(Status.INVALID_PARAMETER)
    pin = padded.rstrip(b"\0")
    try:
        length = len(pin.decode())
    except UnicodeDecodeError:
        raise CtapError(Status.PIN_POLICY_VIOLATION) from None
    if length < key.store.min_pin_length or len(pin) > MAX_PIN_SIZE:
        raise CtapError(Status.PIN_POLICY_VIOLATION)
    return _NewPin(hashlib.sha256(pin).digest()[:_PIN_HASH_SIZE], length)


def _issue(
    key: Key, shared_secret: SharedSecret, permissions: Permission, rp_id: str | None
) -> Reply:
    """Make a token, in place of any other."""
    rp_id_hash = None if rp_id is None else hash_rp_id(rp_id)
    key.token = Token(shared_secret.protocol, permissions, rp_id_hash, key.env.clock())
    return {0x02: shared_secret.encrypt(key.token.value)}
