"""Serves CTAPHID's requests, and gives each its way to the person at the key."""

import time
from collections.abc import Callable
from typing import Protocol

from qey.device.owner import Caller
from qey.hid.framing import Command
from qey.hid.link import Link
from qey.hid.protocol import KEEPALIVE_INTERVAL, Request
from qey.hid.transport import Wait
from qey.key.caller import Host

_GET_INFO = b"\x04"
_POLL_INTERVAL = 0.005


class Application(Protocol):
    def ctap2(self, message: bytes, caller: Caller) -> bytes: ...

    def u2f(self, apdu: bytes, caller: Caller) -> bytes: ...


class FidoInterface:
    """Answers the requests of the FIDO interface, as a ``Part`` of the loop."""

    def __init__(
        self,
        link: Link,
        application: Application,
        caller_for: Callable[[Host], Caller],
        answered: Callable[[], None],
    ) -> None:
        self._link = link
        self._application = application
        self._caller_for = caller_for
        self._answered = answered

    def wait(self) -> Wait:
        return self._link.wait()

    def stand_by(self) -> None:
        self._link.stand_by()

    def work(self) -> None:
        if request := self._link.next_request():
            cbor = request.command == Command.CBOR
            answer = self._application.ctap2 if cbor else self._application.u2f
            caller = self._caller_for(_HidHost(self._link, request))
            self._link.reply(request, answer(request.payload, caller))
            self._answered()

    def answer_get_info(self, patience: float) -> None:
        """Wait up to ``patience`` seconds for a request, and answer it only if it is getInfo.

        That one needs no secret, so the store need not have started. Any other stays for the loop.
        """
        deadline = time.monotonic() + patience
        while not (request := self._link.next_request()) and time.monotonic() < deadline:
            time.sleep(_POLL_INTERVAL)
        if request and (request.command, request.payload) == (Command.CBOR, _GET_INFO):
            self.work()


class _HidHost:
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
