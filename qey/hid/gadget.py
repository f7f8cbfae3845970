"""The Pi's USB port, through Linux's HID gadget function."""

import os
import select
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from qey.errors import QeyError
from qey.hid.transport import REPORT_SIZE, Disconnected

CONTROLLERS = Path("/sys/class/udc")

# A host collects a report every millisecond. One that leaves a report this long has stopped.
_STALLED_AFTER = 1.0
_RETRY_INTERVAL = 0.05

# A blocking write hangs for good once the host stops polling. Windows has no such flags.
_OPEN_FLAGS = os.O_RDWR | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOCTTY", 0)


class GadgetTransport:
    """Holds the device open only while a host has the gadget configured.

    At any other time the file is missing, or polls as readable while every read fails, and on
    some kernels it must not be held across a rebind.
    """

    def __init__(
        self, device: Path, on_configured: Callable[[], None], controllers: Path = CONTROLLERS
    ) -> None:
        self._state = _controller_state(controllers)
        self._device = device
        self._on_configured = on_configured
        self._file: int | None = None
        self._next_attempt = 0.0

    def receive(self, timeout: float) -> bytes | None:
        deadline = time.monotonic() + timeout
        file = self._await_host(deadline)
        if file is None:
            return None
        if not select.select([file], [], [], _until(deadline))[0]:
            # Before Linux 6.12, a read does not notice that the host has gone.
            if not self._host_is_there():
                self._disconnect()
            return None
        try:
            report = os.read(file, REPORT_SIZE)
        except BlockingIOError:
            return None
        except OSError:
            self._disconnect()
        return report if len(report) == REPORT_SIZE else None

    def send(self, reports: Sequence[bytes]) -> None:
        if self._file is None:
            raise Disconnected
        try:
            for report in reports:
                _write(self._file, report)
        except OSError:
            self._disconnect()

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _host_is_there(self) -> bool:
        try:
            return self._state.read_bytes().strip() in (b"configured", b"suspended")
        except OSError:  # The controller's driver has been unloaded.
            return False

    def _await_host(self, deadline: float) -> int | None:
        while self._file is None:
            if self._next_attempt > deadline:
                time.sleep(_until(deadline))
                return None
            time.sleep(_until(self._next_attempt))
            self._next_attempt = time.monotonic() + _RETRY_INTERVAL
            self._file = self._open()
        return self._file

    def _open(self) -> int | None:
        if not self._host_is_there():
            return None
        self._on_configured()
        try:
            return os.open(self._device, _OPEN_FLAGS)
        except OSError:  # The node is not there yet, or not yet this user's.
            return None

    def _disconnect(self) -> NoReturn:
        self.close()
        self._next_attempt = time.monotonic() + _RETRY_INTERVAL
        raise Disconnected


def _controller_state(controllers: Path) -> Path:
    """The state file of the first controller, which is the one that the gadget is bound to."""
    state = min(controllers.glob("*/state"), default=None)
    if state is None:
        raise QeyError(
            "There is no USB device controller; on a Pi run 'sudo qey doctor', "
            "and elsewhere use --transport udp or --transport uhid."
        )
    return state


def _write(file: int, report: bytes) -> None:
    """Queue one report as soon as the host has collected the one before."""
    deadline = time.monotonic() + _STALLED_AFTER
    polled = False
    while True:
        try:
            os.write(file, report)
            return
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise
        if polled:  # While the host is suspended, the file polls as writable but takes nothing.
            time.sleep(_RETRY_INTERVAL)
        select.select([], [file], [], _until(deadline))
        polled = True


def _until(moment: float) -> float:
    return max(0.0, moment - time.monotonic())
