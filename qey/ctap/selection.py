"""authenticatorSelection: § 6.9."""

from qey.ctap.key import Key
from qey.ctap.params import Reply
from qey.ctap.status import Status


def selection(key: Key) -> Reply:
    key.require_touch(Status.USER_ACTION_TIMEOUT)
    return {}
