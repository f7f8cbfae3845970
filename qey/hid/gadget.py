"""Carries reports over the Pi's USB port, through Linux's HID gadget function."""

import contextlib
import os
import select
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from qey.errors import QeyError
from qey.hid.controller import CONTROLLERS, Controller
from qey.hid.transport import REPORT_SIZE, Disconnected, Wait

# A host collects a report every millisecond. One that leaves a report this long has stopped.
_STALLED_AFTER = 1.0
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.025, 0.2
_READ_BUFFERS = 4  # which the function allocates whenever a host configures it

# A blocking write hangs for good once the host stops polling. Windows has no such flags.
_OPEN_FLAGS = os.O_RDWR | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOCTTY", 0)


class GadgetTransport:
    """Holds the device open only while a host has the gadget configured.

    At any other time the file is missing, or polls as readable while every read fails, and on
    some kernels it must not be held across a rebind.

    The file itself shows no trace of a bus reset once the host has configured the gadget again. So
    each report, either way, follows a look at the controller, whose every change ends the session.
    Every pause watches the controller too. A key that slept through a reset could read the next
    configuration before Linux announces it, and take that announcement for the new session's end.

    While the bus is suspended, Linux's dwc2 driver refuses every request, unless it has the image's
    patch. A write can be tried again. But a read then loses its report, and one of the function's
    buffers for good, so a report is left unread until the host resumes.
    """

    def __init__(
        self, device: Path, on_configured: Callable[[], None], controllers: Path = CONTROLLERS
    ) -> None:
        self._controller = Controller(controllers)
        self._device = device
        self._on_configured = on_configured
        self._file: int | None = None
        self._has_spoken = False
        self._awaits_resume = False
        self._lost_buffers = 0
        self._next_attempt = 0.0
        self._pause = _SHORTEST_PAUSE

    def wait(self) -> Wait:
        """Raise QeyError if the key has gone deaf, so that a restart makes it rejoin the bus."""
        if self._lost_buffers >= _READ_BUFFERS and not self._controller.is_suspended():
            raise QeyError("Suspends of the bus have cost the USB driver all its buffers.")
        state = [self._controller.fileno()]
        if self._awaits_resume:
            return Wait(changed=state, seconds=_SHORTEST_PAUSE)
        if self._file is not None:
            return Wait([self._file], state)
        if self._controller.is_configured:
            return Wait(changed=state, seconds=_until(self._next_attempt))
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
                self._write(self._file, report)
        except OSError:
            self._let_go()
            raise Disconnected from None

    def close(self) -> None:
        self._let_go()
        self._controller.close()

    def _read(self, file: int, deadline: float) -> bytes:
        readable = select.select([file], [], [self._controller], _until(deadline))[0]
        self._require_same_host()
        self._awaits_resume = bool(readable) and self._controller.is_suspended()
        if self._awaits_resume:
            self._require_same_host(min(_SHORTEST_PAUSE, _until(deadline)))
        elif readable:
            try:
                return os.read(file, REPORT_SIZE)
            except BlockingIOError:  # The suspend began just after the look.
                self._lost_buffers += 1
        return b""

    def _write(self, file: int, report: bytes) -> None:
        """Queue one report as soon as the host has collected the one before."""
        deadline = time.monotonic() + _STALLED_AFTER
        while True:
            select.select([], [file], [self._controller], _until(deadline))
            self._require_same_host()
            try:
                os.write(file, report)
                return
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise
            # A suspended bus polls as writable, but takes nothing.
            self._require_same_host(_SHORTEST_PAUSE)

    def _require_same_host(self, pause: float = 0.0) -> None:
        """Raise BrokenPipeError if the session has ended, or as soon as it ends in the pause."""
        if self._has_new_host(pause):
            raise BrokenPipeError

    def _has_new_host(self, timeout: float = 0.0) -> bool:
        """Say whether the host has gone, or has reset or configured the gadget."""
        if changed := self._controller.has_changed(timeout):
            self._lost_buffers, self._pause = 0, _SHORTEST_PAUSE
        return changed

    def _await_host(self, deadline: float) -> int | None:
        while self._file is None:
            self._has_new_host()
            if not self._controller.is_configured:
                self._has_new_host(_until(deadline))
            elif time.monotonic() < self._next_attempt:
                self._has_new_host(_until(min(self._next_attempt, deadline)))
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
        self._has_spoken = self._awaits_resume = False


def _until(moment: float) -> float:
    return max(0.0, moment - time.monotonic())
