"""authenticatorReset: § 6.6."""

from qey.ctap.key import Key
from qey.ctap.params import Reply
from qey.ctap.status import CtapError, Status

WINDOW = 10.0
LONG_TOUCH = 5.0


def reset(key: Key) -> Reply:
    """A Pi boots for longer than the window lasts, so it opens when the host first sees the key."""
    opened = key.env.power.connected_at
    if opened is None or key.env.clock() - opened > WINDOW:
        raise CtapError(Status.NOT_ALLOWED)
    hold = LONG_TOUCH if key.store.record.long_touch_for_reset else 0.0
    key.require_touch(Status.USER_ACTION_TIMEOUT, hold)
    key.initialize()
    key.store.reset()
    key.env.power.set_wrong_pins(0)
    return {}
