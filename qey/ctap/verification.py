"""Checking the PIN, from the platform or from the key's own entry. There is one count of tries."""

import hmac

from qey.ctap.context import Context
from qey.ctap.owner import Action, Approval, Declined, Display
from qey.ctap.status import CtapError, Status, Step
from qey.shared.limits import MAX_WRONG_PINS_IN_A_ROW, TRIES_THAT_NEED_A_TOUCH, hash_pin

# Not every client falls back to the PIN by itself. For so long, the next attempt finds no "uv".
COMPUTER_PIN_PERIOD = 60.0


def needs_replug(context: Context) -> bool:
    return context.env.power.wrong_pins >= MAX_WRONG_PINS_IN_A_ROW


def require_attempt_left(context: Context, step: Step) -> None:
    if not context.store.pin.is_set:
        raise CtapError(Status.PIN_NOT_SET, "no PIN is set", step)
    if context.store.pin.retries == 0:
        raise CtapError(Status.PIN_BLOCKED, "no PIN retries are left", step)
    if needs_replug(context):
        raise CtapError(Status.PIN_AUTH_BLOCKED, "three wrong PINs in a row need a replug", step)


def require_consent_to_try(context: Context, approval: Approval, step: Step) -> None:
    """No program can block the PIN by itself, and a touch that does not come costs no try."""
    last_tries = context.store.pin.retries <= TRIES_THAT_NEED_A_TOUCH
    context.require_consent_to_pin(approval, step, at_stake=last_tries)


def attempt(context: Context, pin_hash: bytes | None) -> bool:
    right = context.store.pin.attempt(pin_hash, context.env.power)
    if right:
        context.computer_pin_until = context.env.clock()
    return right


def set_pin(context: Context, pin: str) -> None:
    context.withdraw_permissions()
    context.store.set_pin(pin)  # which also renews the persistent token


def may_replace(context: Context, old_hash: bytes, pin: str) -> bool:
    """A PIN that must change cannot stay as it is, and one that has leaked cannot come back."""
    stays = context.store.pin.must_change and hmac.compare_digest(hash_pin(pin), old_hash)
    return not (stays or context.store.pin.would_unseal(hash_pin(pin)))


def announces_lock(context: Context) -> bool:
    """Whether to state alwaysUv, so that a browser brings the PIN that a sealed passkey needs.

    It is not enforced. Nor is it stated while no PIN can be tried, or it would stop second factors.
    """
    store = context.store
    if not (store.policy.announces_lock and store.locked):
        return False
    return store.pin.retries > 0 and not needs_replug(context)


# Built-in user verification


def is_built_in(context: Context) -> bool:
    """Whether the key has its own entry for a PIN that is set."""
    return context.caller.display is not None and context.store.pin.is_set


def is_offered(context: Context) -> bool:
    """The "uv" option. OpenSSH is misled by one that is false, so it is then left out."""
    usable = is_built_in(context) and not context.store.pin.must_change
    return usable and context.env.clock() >= context.computer_pin_until


def uv_retries(context: Context) -> int:
    return context.store.pin.retries if is_offered(context) and not needs_replug(context) else 0


def perform_built_in_uv(context: Context, approval: Approval, step: Step) -> None:
    """§ 6.5.3.1, with internalRetry."""
    if uv_retries(context) == 0:
        raise CtapError(Status.UV_BLOCKED, "the key's own entry cannot be used now", step)
    enter_pin(context, approval, step)


def enter_pin(context: Context, approval: Approval, step: Step) -> bytes:
    """Ask until the PIN is right or no try is left, and return its hash."""
    again = False
    while context.store.pin.retries and not needs_replug(context):
        entered = display(context, step).enter_pin(approval, context.store.pin.retries, again=again)
        pin_hash = hash_pin(_entered(context, entered, step))
        if attempt(context, pin_hash):
            return pin_hash
        again = True
    raise CtapError(Status.UV_BLOCKED, "the PIN was wrong too often", step)


def enter_new_pin(context: Context, step: Step) -> None:
    """Set or change the PIN on the key, with the checks of §§ 6.5.5.5 and 6.5.5.6."""
    old_hash = b""
    if context.store.pin.is_set:
        require_attempt_left(context, step)
        old_hash = enter_pin(context, Approval(Action.CHANGE_PIN), step)
    entered = display(context, step).enter_new_pin(context.store.policy.min_new_pin_length)
    pin = context.answered(entered, Status.USER_ACTION_TIMEOUT, step)
    if not may_replace(context, old_hash, pin):
        raise CtapError(Status.PIN_POLICY_VIOLATION, "the new PIN must differ", step)
    set_pin(context, pin)


def display(context: Context, step: Step) -> Display:
    if context.caller.display is None:
        raise CtapError(Status.INVALID_SUBCOMMAND, "the key has no screen", step)
    return context.caller.display


def _entered(context: Context, answer: str | Declined, step: Step) -> str:
    if answer is Declined.ON_THE_COMPUTER:
        context.computer_pin_until = context.env.clock() + COMPUTER_PIN_PERIOD
    return context.answered(answer, Status.USER_ACTION_TIMEOUT, step)
