"""authenticatorConfig: § 6.11."""

import os
from collections.abc import Callable

from qey.ctap import cbor
from qey.ctap.client_pin import MAX_PIN_SIZE
from qey.ctap.key import Key
from qey.ctap.params import Params, Reply, hash_rp_id
from qey.ctap.status import CtapError, Status
from qey.ctap.token import Permission

MAX_MIN_PIN_LENGTH_RPS = 16

_TOGGLE_ALWAYS_UV = 0x02


def authenticator_config(key: Key, params: Params) -> Reply:
    subcommand = params.required_unsigned(0x01)
    subcommand_params = params.nested(0x02)
    protocol, auth_param = params.unsigned(0x03), params.optional(0x04, bytes)
    if subcommand not in SUBCOMMANDS:
        raise CtapError(Status.INVALID_PARAMETER)

    # Steps 3 and 4: with no PIN to prove, alwaysUv can still be turned off.
    if key.store.record.has_pin or (key.store.always_uv and subcommand != _TOGGLE_ALWAYS_UV):
        encoded = cbor.encode(subcommand_params.map) if 0x02 in params else b""
        message = b"\xff" * 32 + bytes([0x0D, subcommand]) + encoded
        key.authorize(protocol, message, auth_param, Permission.AUTHENTICATOR_CONFIG)
    SUBCOMMANDS[subcommand](key, subcommand_params)
    return {}


def _toggle_always_uv(key: Key, params: Params) -> None:
    """§ 6.11.2"""
    if key.store.sealed_under_pin:
        raise CtapError(Status.OPERATION_DENIED)
    key.store.update(always_uv=not key.store.always_uv)


def _set_min_pin_length(key: Key, params: Params) -> None:
    """§ 6.11.4. As in CTAP 2.3, a forced change of PIN also ends every token."""
    store, record = key.store, key.store.record
    length = params.unsigned(0x01)
    rp_ids = params.strings(0x02)
    force_change = params.optional(0x03, bool)

    if length is None:
        length = store.min_pin_length
    if not store.min_pin_length <= length <= MAX_PIN_SIZE:
        raise CtapError(Status.PIN_POLICY_VIOLATION)
    if force_change and not record.has_pin:
        raise CtapError(Status.PIN_NOT_SET)
    if len(rp_ids) > MAX_MIN_PIN_LENGTH_RPS:
        raise CtapError(Status.KEY_STORE_FULL)

    too_short = record.has_pin and record.pin_length < length
    must_change = bool(record.force_pin_change or force_change or too_short)
    rps = tuple(map(hash_rp_id, rp_ids))
    if must_change:
        key.token = None
    store.update(
        min_pin_length=length,
        min_pin_length_rps=rps or record.min_pin_length_rps,
        force_pin_change=must_change,
        token_nonce=os.urandom(16) if must_change else record.token_nonce,
    )


def _enable_long_touch_for_reset(key: Key, params: Params) -> None:
    """CTAP 2.3. Only a reset turns it off again."""
    if not key.store.record.long_touch_for_reset:
        key.store.update(long_touch_for_reset=True)


SUBCOMMANDS: dict[int, Callable[[Key, Params], None]] = {
    _TOGGLE_ALWAYS_UV: _toggle_always_uv,
    0x03: _set_min_pin_length,
    0x04: _enable_long_touch_for_reset,
}
