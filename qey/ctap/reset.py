"""Answers authenticatorReset (§ 6.6), which erases the key."""

from qey.ctap.commands import Handler
from qey.ctap.context import Context
from qey.ctap.params import Params, Reply
from qey.ctap.status import CtapError, Status, Step
from qey.device.owner import Action, Approval
from qey.shared.limits import reset_hold
from qey.shared.words import listed
from qey.storage.errors import StoreError

WINDOW = 10.0

step = Step("6.6")


def reset(context: Context, params: Params) -> Reply:
    """Erase the key, for a touch and within 10 seconds of its plugging in.

    A Pi boots for longer than that, so the time starts when the host first sees the key.
    """
    opened = context.device.power.connected_at
    if opened is None or context.device.clock() - opened > WINDOW:
        raise CtapError(Status.NOT_ALLOWED, "a reset must come within 10 s of plugging in", step)
    hold = reset_hold(
        in_use=not context.store.empty, long=context.store.policy.long_touch_for_reset
    )
    approval = Approval(Action.RESET, hold=hold, notes=_in_no_backup(context))
    context.require_touch(approval, Status.USER_ACTION_TIMEOUT, step)
    context.state.initialize()
    context.device.reset()
    return {}


def _in_no_backup(context: Context) -> tuple[str, ...]:
    try:
        lost = context.device.unsaved().parts()
    except StoreError:
        return ("It may hold what no backup does.",)
    return (f"In no backup: {listed(lost)}.",) if lost else ()


HANDLER = Handler(reset)
