"""CTAPHID joined to a transport and to the clock."""

import threading
import time
from collections.abc import Callable

from qey.hid.protocol import CtapHid, Reports, Request
from qey.hid.transport import Disconnected, Transport

_ATTEND_INTERVAL = 0.02
_ATTEND_AFTER = 0.005  # a command that has run for less is left alone
_LOOKS_BEFORE_SLEEP = 5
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
        self._running_since: float | None = None
        self._awake = threading.Event()
        self._closed = False
        threading.Thread(target=self._attend, name="keepalive", daemon=True).start()

    def next_request(self, timeout: float) -> Request | None:
        """Serve the transport until a request is whole, or for about ``timeout`` seconds."""
        with self._lock:
            now = time.monotonic()
            end = now + timeout
            while self._hid.request is None and now < end:
                wake = self._hid.deadline or end
                self._exchange(wake - now if wake > now else 0.0)
                now = time.monotonic()
            if self._hid.request:
                self._running_since = now
                if not self._awake.is_set():
                    self._awake.set()
            return self._hid.request

    def announce(self, request: Request, needs_touch: bool) -> None:
        with self._lock:
            self._send(self._hid.announce(request, needs_touch, time.monotonic()))

    def reply(self, request: Request, payload: bytes) -> None:
        with self._lock:
            self._running_since = None
            self._send(self._hid.finish(request, payload))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._awake.set()
            self._transport.close()

    def _attend(self) -> None:
        """Look in on each command, and sleep for good once there has been none for a while."""
        idle_looks = 0
        while self._awake.wait() and not self._closed:
            time.sleep(_ATTEND_INTERVAL)
            since = self._running_since
            idle_looks = idle_looks + 1 if since is None else 0
            if idle_looks >= _LOOKS_BEFORE_SLEEP:
                idle_looks = 0
                self._awake.clear()
                if self._running_since is not None or self._closed:  # it began just now
                    self._awake.set()
            elif since is not None and time.monotonic() - since >= _ATTEND_AFTER:
                self._catch_up()

    def _catch_up(self) -> None:
        with self._lock:
            for _ in range(_MAX_REPORTS_AT_ONCE):
                if self._closed or self._running_since is None or not self._exchange(0.0):
                    break

    def _exchange(self, timeout: float) -> bool:
        """Take in one report, if one comes, and send what is due. Return whether one came."""
        try:
            report = self._transport.receive(timeout)
        except Disconnected:
            self._hid.disconnect()
            return False
        now = time.monotonic()
        if report is not None and (answer := self._hid.receive(report, now)):
            self._send(answer)
        if due := self._hid.tick(now):
            self._send(due)
        return report is not None

    def _send(self, reports: Reports) -> None:
        if reports:
            try:
                self._transport.send(reports)
            except Disconnected:
                self._hid.disconnect()
