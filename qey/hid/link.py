"""Joins CTAPHID to a transport and to the clock."""

import threading
import time
from collections.abc import Callable

from qey.hid.protocol import CtapHid, Reports, Request
from qey.hid.transport import Disconnected, Transport, Wait

_ATTEND_INTERVAL = 0.02
_NEXT_REPORT = 0.005  # of one message, which USB brings a millisecond apart
_MAX_REPORTS_AT_ONCE = 256


class Link:
    """Gives the host's requests to the caller, on whose thread the commands run.

    Whenever that thread is at work, a second one attends to the host: it reads reports and sends
    keepalives, whether the first waits for a touch, for the card or for the CPU. A lock gives the
    transport to one thread at a time, so a keepalive never lands inside a reply.
    """

    def __init__(self, transport: Transport, wink: Callable[[], None]) -> None:
        self._transport = transport
        self._hid = CtapHid(wink)
        self._lock = threading.Lock()
        self._running = threading.Event()
        self._closed = False
        threading.Thread(target=self._attend, name="keepalive", daemon=True).start()

    def wait(self) -> Wait:
        """Return what the caller is to sleep on, and let the second thread sleep too."""
        with self._lock:
            self._running.clear()
            if self._hid.request:
                return Wait(seconds=0.0)
            wait = self._transport.wait()
            if deadline := self._hid.deadline:
                seconds = min(wait.seconds, max(deadline - time.monotonic(), 0.0))
                return wait._replace(seconds=seconds)
            return wait

    def stand_by(self) -> None:
        """Have the second thread attend to the host, until the caller's next ``wait``."""
        self._running.set()

    def next_request(self) -> Request | None:
        """Take in what has come, and return a request if one is whole."""
        with self._lock:
            for _ in range(_MAX_REPORTS_AT_ONCE):
                patience = _NEXT_REPORT if self._hid.deadline else 0.0
                if self._hid.request or not self._exchange(patience):
                    break
            if self._hid.request:
                self._running.set()
            return self._hid.request

    def announce(self, request: Request, needs_touch: bool) -> None:
        with self._lock:
            self._send(self._hid.announce(request, needs_touch, time.monotonic()))

    def reply(self, request: Request, payload: bytes) -> None:
        with self._lock:
            self._send(self._hid.finish(request, payload))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._running.set()  # so that the second thread wakes, and ends
            self._transport.close()

    def _attend(self) -> None:
        """Look in while the first thread works, and sleep while it does."""
        while self._running.wait() and not self._closed:
            time.sleep(_ATTEND_INTERVAL)
            self._catch_up()

    def _catch_up(self) -> None:
        with self._lock:
            for _ in range(_MAX_REPORTS_AT_ONCE):
                if self._closed or not self._running.is_set() or not self._exchange(0.0):
                    break

    def _exchange(self, timeout: float) -> bool:
        """Take in one report, if one comes, and send what is due. Return whether one came."""
        try:
            report = self._transport.receive(timeout)
        except Disconnected:
            self._hid.disconnect()
            return False
        now = time.monotonic()
        if report is not None:
            self._send(self._hid.receive(report, now))
        self._send(self._hid.tick(now))
        return report is not None

    def _send(self, reports: Reports) -> None:
        if reports:
            try:
                self._transport.send(reports)
            except Disconnected:
                self._hid.disconnect()
