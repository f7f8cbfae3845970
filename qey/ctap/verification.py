"""Verifies the user in CTAP's terms: with its status codes, and a screen's "uv" option."""

from qey.ctap import workarounds
from qey.ctap.context import Context
from qey.ctap.status import CtapError, Status, Step
from qey.device.owner import Approval, Declined, Display


def require_attempt_left(context: Context, step: Step) -> None:
    if not context.store.pin.is_set:
        raise CtapError(Status.PIN_NOT_SET, "no PIN is set", step)
    if context.store.pin.retries == 0:
        raise CtapError(Status.PIN_BLOCKED, "no PIN retries are left", step)
    if context.device.pin.needs_replug:
        raise CtapError(Status.PIN_AUTH_BLOCKED, "three wrong PINs in a row need a replug", step)


def require_consent_to_try(context: Context, approval: Approval, step: Step) -> None:
    """Ask for a touch before a PIN is tried, on a screen or at the last tries.

    A touch that does not come costs no try.
    """
    context.require_consent_to_pin(approval, step, at_stake=context.device.pin.is_at_last_tries)


# Built-in user verification


def is_offered(context: Context) -> bool:
    """Tell whether getInfo states the "uv" option, which invites a platform to use the screen."""
    usable = context.has_built_in_uv and not context.store.pin.must_change
    return usable and not context.device.pin.is_left_to_computer


def uv_retries(context: Context) -> int:
    usable = is_offered(context) and context.device.pin.can_be_tried
    return context.store.pin.retries if usable else 0


def perform_built_in_uv(context: Context, approval: Approval, step: Step) -> None:
    """Ask for the PIN on the key's screen (§ 6.5.3.1, with internalRetry)."""
    if uv_retries(context) == 0:
        raise CtapError(Status.UV_BLOCKED, "the key's own entry cannot be used now", step)
    answer = display(context, step).verify(approval)
    if answer is Declined.ON_THE_COMPUTER and not workarounds.keeps_offering_uv(approval.rp_id):
        context.device.pin.leave_to_computer()
    context.answered(answer, Status.USER_ACTION_TIMEOUT, step)


def enter_new_pin(context: Context, step: Step) -> None:
    """Set or change the PIN on the key, with the checks of §§ 6.5.5.5 and 6.5.5.6."""
    screen = display(context, step)
    if context.store.pin.is_set:
        require_attempt_left(context, step)
    context.answered(screen.change_pin(), Status.USER_ACTION_TIMEOUT, step)


def display(context: Context, step: Step) -> Display:
    if context.caller.display is None:
        raise CtapError(Status.INVALID_SUBCOMMAND, "the key has no screen", step)
    return context.caller.display
