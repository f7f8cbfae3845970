"""Answers authenticatorSelection (§ 6.9), by which the user picks a key with a touch."""

from qey.ctap.commands import Handler
from qey.ctap.context import Context
from qey.ctap.params import Params, Reply
from qey.ctap.status import Status, Step
from qey.device.owner import Action, Approval


def selection(context: Context, params: Params) -> Reply:
    context.require_touch(Approval(Action.SELECT), Status.USER_ACTION_TIMEOUT, Step("6.9"))
    return {}


HANDLER = Handler(selection)
