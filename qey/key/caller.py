"""Takes a request's questions to the person at the key, while its host is kept waiting."""

from typing import Protocol

from qey.device.owner import ERASING, FILLING, Approval, Declined
from qey.key.board.base import Stake
from qey.key.board.presence import Presence

_STAKES = dict.fromkeys(ERASING, Stake.ERASES) | dict.fromkeys(FILLING, Stake.FILLS)


class Host(Protocol):
    """Stands for the host that a request came from, on any interface."""

    @property
    def channel(self) -> object: ...

    @property
    def cancelled(self) -> bool: ...

    def begin_waiting(self) -> None:
        """Tell the host that the key waits for its owner."""

    def end_waiting(self, *, answered: bool) -> None: ...


class HostCaller:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.channel = host.channel

    @property
    def cancelled(self) -> bool:
        return self._host.cancelled


class ButtonCaller(HostCaller):
    """Asks for a touch with the LED and the button.

    The LED tells only what is at stake, so the words are ignored.
    """

    display = None

    def __init__(self, presence: Presence, host: Host) -> None:
        super().__init__(host)
        self._presence = presence

    def wait_for_touch(self, approval: Approval) -> Declined | None:
        touched = self._presence.wait(
            approval.hold,
            self._host.begin_waiting,
            lambda: self.cancelled,
            _STAKES.get(approval.action, Stake.ORDINARY),
        )
        self._host.end_waiting(answered=touched)
        return None if touched else Declined.TIMED_OUT

    def poll_touch(self, approval: Approval, request: bytes) -> bool:
        return self._presence.poll(request)
