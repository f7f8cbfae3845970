"""Answers authenticatorConfig (§ 6.11), which changes the key's settings."""

from collections.abc import Callable
from enum import IntEnum

from qey.ctap.commands import Command, Handler
from qey.ctap.context import Context
from qey.ctap.params import Params, Reply, hash_rp_id
from qey.ctap.status import CtapError, Status, Step
from qey.ctap.subcommands import Member, Request
from qey.ctap.token import MESSAGE_PREFIX, Permission
from qey.device.owner import Action, Approval
from qey.shared.limits import MAX_PIN_SIZE

MAX_MIN_PIN_LENGTH_RPS = 16


class Subcommand(IntEnum):
    toggleAlwaysUv = 0x02
    setMinPINLength = 0x03
    enableLongTouchForReset = 0x04


class SubcommandMember(IntEnum):
    newMinPINLength = 0x01
    minPinLengthRPIDs = 0x02
    forceChangePin = 0x03


def authenticator_config(context: Context, params: Params) -> Reply:
    step, store = Step("6.11"), context.store
    request = Request.parse(params)
    if request.subcommand not in _SUBCOMMANDS:
        raise CtapError(Status.INVALID_PARAMETER, "subCommand is not supported", step(2))
    # Step 3: with no PIN to prove, alwaysUv can still be turned off.
    toggles = request.subcommand == Subcommand.toggleAlwaysUv
    if context.protected or (store.policy.always_uv and not toggles):
        numbers = bytes([Command.authenticatorConfig, request.subcommand])
        message = MESSAGE_PREFIX + numbers + request.params_as_sent
        context.authorize(request.auth, message, Permission.AUTHENTICATOR_CONFIG, step(4))
    _SUBCOMMANDS[request.subcommand](context, request.params)
    return {}


HANDLER = Handler(authenticator_config, Member, Subcommand, SubcommandMember)


def _toggle_always_uv(context: Context, params: Params) -> None:
    """Turn alwaysUv on or off (§ 6.11.2).

    With alwaysUv off, a sealed key still needs its PIN once after each plug-in.
    """
    step, store = Step("6.11.2"), context.store
    if store.protection.mode.seals_all and not store.pin.is_set:
        raise CtapError(Status.OPERATION_DENIED, "a sealed key needs a PIN first", step(2, 2))
    _require_owner(context, "Always ask for PIN: " + ("off" if store.policy.always_uv else "on"))
    store.policy.toggle_always_uv()


def _set_min_pin_length(context: Context, params: Params) -> None:
    """Raise the minimum length of a PIN, or force a change of PIN (§ 6.11.4).

    As in CTAP 2.3, a forced change of PIN also ends every token.
    """
    step, store = Step("6.11.4")(2), context.store
    length = params.unsigned(SubcommandMember.newMinPINLength)
    rp_ids = params.strings(SubcommandMember.minPinLengthRPIDs)
    force_change = bool(params.optional(SubcommandMember.forceChangePin, bool))

    if length is None:
        length = store.policy.min_pin_length
    if length < store.policy.min_pin_length:
        raise CtapError(Status.PIN_POLICY_VIOLATION, "the minimum can only rise", step(3))
    if length > MAX_PIN_SIZE:
        raise CtapError(Status.PIN_POLICY_VIOLATION, "no PIN can be that long", step(3))
    if force_change and not store.pin.is_set:
        raise CtapError(Status.PIN_NOT_SET, "there is no PIN to change", step(4, 1))
    if len(rp_ids) > MAX_MIN_PIN_LENGTH_RPS:
        raise CtapError(Status.KEY_STORE_FULL, "minPinLengthRPIDs is too long", step(7, 3))

    rises = length > store.policy.min_pin_length
    change = f"Shortest PIN: {length}." + " The PIN must change." * force_change
    _require_owner(context, change, even_with_pin=rises)
    store.policy.set_min_pin_length(length, tuple(map(hash_rp_id, rp_ids)), force_change)
    if store.pin.must_change:
        context.device.withdraw_permissions()


def _enable_long_touch_for_reset(context: Context, params: Params) -> None:
    """Make a reset need a long touch, as CTAP 2.3 allows. Only a reset turns it off again."""
    _require_owner(context, "A longer hold to reset")
    context.store.policy.enable_long_touch_for_reset()


def _require_owner(context: Context, change: str, *, even_with_pin: bool = False) -> None:
    """Ask for a touch before a change, unless the PIN is enough for it.

    With no PIN, nothing else shows that the owner wants it. A screen shows every change.
    """
    if even_with_pin or not context.protected or context.caller.display:
        approval = Approval(Action.CONFIGURE, notes=(change,))
        context.require_touch(approval, Status.USER_ACTION_TIMEOUT, Step("6.11"))


_SUBCOMMANDS: dict[int, Callable[[Context, Params], None]] = {
    Subcommand.toggleAlwaysUv: _toggle_always_uv,
    Subcommand.setMinPINLength: _set_min_pin_length,
    Subcommand.enableLongTouchForReset: _enable_long_touch_for_reset,
}
