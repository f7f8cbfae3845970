"""One request's way to the person at the key, while its host is kept waiting."""

import time

from qey.ctap.owner import Action, Approval, Declined
from qey.hid.link import Link
from qey.hid.protocol import KEEPALIVE_INTERVAL, Request
from qey.key.board.presence import Presence


class Host:
    """Where a request came from."""

    def __init__(self, link: Link, request: Request) -> None:
        self._link = link
        self._request = request
        self._waiting_since = 0.0
        self.channel = request.conversation

    @property
    def cancelled(self) -> bool:
        return self._request.cancelled

    def begin_waiting(self) -> None:
        self._waiting_since = time.monotonic()
        self._link.announce(self._request, True)

    def end_waiting(self, *, answered: bool) -> None:
        self._request.needs_touch = False
        if answered and time.monotonic() - self._waiting_since > KEEPALIVE_INTERVAL:
            self._link.announce(self._request, False)  # so it stops asking one who has answered


class ButtonCaller(Host):
    """The LED tells only a reset from all else, so the words are ignored."""

    display = None

    def __init__(self, link: Link, request: Request, presence: Presence) -> None:
        super().__init__(link, request)
        self._presence = presence

    def wait_for_touch(self, approval: Approval) -> Declined | None:
        touched = self._presence.wait(
            approval.hold,
            self.begin_waiting,
            lambda: self.cancelled,
            erases=approval.action is Action.RESET,
        )
        self.end_waiting(answered=touched)
        return None if touched else Declined.TIMED_OUT

    def poll_touch(self, approval: Approval, request: bytes) -> bool:
        return self._presence.poll(request)
