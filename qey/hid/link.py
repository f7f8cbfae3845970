"""CTAPHID joined to a transport and to the clock."""

import threading
import time
from collections.abc import Callable

from qey.hid.protocol import CtapHid, Reports, Request
from qey.hid.transport import Disconnected, Transport

_ATTEND_INTERVAL = 0.01
_MAX_REPORTS_AT_ONCE = 256


class Link:
    """Commands run on the caller's thread, so a quick one pays for no switch of threads.

    While one runs, a second thread attends to the host: it reads reports and sends keepalives,
    whether the command waits for a touch, for the card or for the CPU. A lock gives the transport
    to one thread at a time, so a keepalive never lands inside a reply.
    """

    def __init__(self, transport: Transport, wink: Callable[[], None]) -> None:
        self._transport = transport
        self._hid = CtapHid(wink)
        self._lock = threading.Lock()
        self._busy = threading.Event()
        self._closed = False
        threading.Thread(target=self._attend, name="keepalive", daemon=True).start()

    def next_request(self, timeout: float) -> Request | None:
        """Serve the transport until a request is whole, or for ``timeout`` seconds."""
        with self._lock:
            now = time.monotonic()
            end = now + timeout
            while self._hid.request is None and now < end:
                self._exchange(max(min(self._hid.deadline or end, end) - now, 0.0))
                now = time.monotonic()
            if self._hid.request and not self._busy.is_set():
                self._busy.set()
            return self._hid.request

    def ask_for_touch(self, request: Request) -> None:
        with self._lock:
            self._send(self._hid.ask_for_touch(request, time.monotonic()))

    def reply(self, request: Request, payload: bytes) -> None:
        with self._lock:
            self._send(self._hid.finish(request, payload))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._busy.set()
            self._transport.close()

    def _attend(self) -> None:
        while self._busy.wait():
            time.sleep(_ATTEND_INTERVAL)
            with self._lock:
                if self._closed:
                    return
                for _ in range(_MAX_REPORTS_AT_ONCE):
                    if not self._exchange(0.0):
                        break
                if self._hid.request is None and self._hid.deadline is None:
                    self._busy.clear()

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
