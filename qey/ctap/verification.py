"""User verification in CTAP's terms: its status codes, and the "uv" option of a screen."""

from qey.ctap.context import Context
from qey.ctap.status import CtapError, Status, Step
from qey.device.owner import Approval, Declined, Display

# systemd goes on to ask for the PIN by itself, but opens no disk that was enrolled with "uv" unless
# the key offers that.
SYSTEMD_RPS = ("io.systemd.cryptsetup", "io.systemd.home")


def require_attempt_left(context: Context, step: Step) -> None:
    if not context.store.pin.is_set:
        raise CtapError(Status.PIN_NOT_SET, "no PIN is set", step)
    if context.store.pin.retries == 0:
        raise CtapError(Status.PIN_BLOCKED, "no PIN retries are left", step)
    if context.device.pin.needs_replug:
        raise CtapError(Status.PIN_AUTH_BLOCKED, "three wrong PINs in a row need a replug", step)


def require_consent_to_try(context: Context, approval: Approval, step: Step) -> None:
    """A touch that does not come costs no try."""
    context.require_consent_to_pin(approval, step, at_stake=context.device.pin.is_at_last_tries)


def announces_lock(context: Context) -> bool:
    """Whether to state alwaysUv, so that a browser brings the PIN that a sealed passkey needs.

    It is not enforced. Nor is it stated while no PIN can be tried, or it would stop second factors.
    """
    store = context.store
    return store.policy.announces_lock and store.pin.locked and context.device.pin.can_be_tried


# Built-in user verification


def is_built_in(context: Context) -> bool:
    """Whether the key has its own entry for a PIN that is set."""
    return context.caller.display is not None and context.store.pin.is_set


def is_offered(context: Context) -> bool:
    """The "uv" option. OpenSSH is misled by one that is false, so it is then left out."""
    usable = is_built_in(context) and not context.store.pin.must_change
    return usable and not context.device.pin.is_left_to_computer


def uv_retries(context: Context) -> int:
    usable = is_offered(context) and context.device.pin.can_be_tried
    return context.store.pin.retries if usable else 0


def perform_built_in_uv(context: Context, approval: Approval, step: Step) -> None:
    """§ 6.5.3.1, with internalRetry."""
    if uv_retries(context) == 0:
        raise CtapError(Status.UV_BLOCKED, "the key's own entry cannot be used now", step)
    answer = display(context, step).verify(approval)
    if answer is Declined.ON_THE_COMPUTER and approval.rp_id not in SYSTEMD_RPS:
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
