"""Carries reports over the Pi's USB port, through Linux's HID gadget function."""

import contextlib
import os
import select
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from qey.errors import QeyError
from qey.hid.transport import REPORT_SIZE, Disconnected, Wait

CONTROLLERS = Path("/sys/class/udc")

# A host collects a report every millisecond. One that leaves a report this long has stopped.
_STALLED_AFTER = 1.0
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.025, 0.2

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
        self._state = _controller_state(controllers).open("rb", buffering=0)
        self._device = device
        self._on_configured = on_configured
        self._file: int | None = None
        self._has_spoken = False
        self._next_attempt = 0.0
        self._pause = _SHORTEST_PAUSE

    def wait(self) -> Wait:
        state = [self._state.fileno()]
        if self._file is not None:
            return Wait([self._file], state)
        if self._is_configured():
            return Wait(seconds=_until(self._next_attempt))
        return Wait(changed=state)

    def receive(self, timeout: float) -> bytes | None:
        deadline = time.monotonic() + timeout
        file = self._await_host(deadline)
        if file is None:
            return None
        try:
            report = self._read(file, deadline)
        except OSError:
            had_spoken = self._has_spoken
            self._let_go()
            if had_spoken:
                raise Disconnected from None
            return None
        if len(report) != REPORT_SIZE:
            return None
        self._has_spoken = True
        self._pause = _SHORTEST_PAUSE
        return report

    def send(self, reports: Sequence[bytes]) -> None:
        if self._file is None:
            raise Disconnected
        try:
            for report in reports:
                _write(self._file, report)
        except OSError:
            self._let_go()
            raise Disconnected from None

    def close(self) -> None:
        self._let_go()
        self._state.close()

    def _read(self, file: int, deadline: float) -> bytes:
        if select.select([file], [], [self._state], _until(deadline))[0]:
            with contextlib.suppress(BlockingIOError):
                return os.read(file, REPORT_SIZE)
        elif not self._is_configured():  # On older kernels, a read does not notice.
            raise BrokenPipeError
        return b""

    def _is_configured(self) -> bool:
        self._state.seek(0)
        return self._state.read(32).strip() in (b"configured", b"suspended")

    def _await_host(self, deadline: float) -> int | None:
        while self._file is None:
            if not self._is_configured():
                self._pause = _SHORTEST_PAUSE
                # sysfs signals a change since the last read as an exceptional condition.
                select.select([], [], [self._state], _until(deadline))
            elif time.monotonic() < self._next_attempt:
                time.sleep(_until(min(self._next_attempt, deadline)))
            else:
                self._try_device()
            if time.monotonic() >= deadline:
                break
        return self._file

    def _try_device(self) -> None:
        """Try to open the device, ever less often.

        The state can go on saying configured with the host gone.
        """
        self._on_configured()
        self._next_attempt = time.monotonic() + self._pause
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        with contextlib.suppress(OSError):  # The node is not there yet, or not yet this user's.
            self._file = os.open(self._device, _OPEN_FLAGS)

    def _let_go(self) -> None:
        if self._file is not None:
            os.close(self._file)
        self._file = None
        self._has_spoken = False


def _controller_state(controllers: Path) -> Path:
    """Find the state file of the first controller, to which the gadget is bound."""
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
            time.sleep(_SHORTEST_PAUSE)
        select.select([], [file], [], _until(deadline))
        polled = True


def _until(moment: float) -> float:
    return max(0.0, moment - time.monotonic())
