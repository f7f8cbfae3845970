"""The process among others: its memory, and its supervisor."""

import _socket  # all that is needed of "socket", whose import is a hundredth of the boot
import contextlib
import os
import sys
import time

_PR_SET_DUMPABLE = 4
_MCL_CURRENT_FUTURE_ONFAULT = 1 | 2 | 4
_WATCHDOG_INTERVAL = 5.0


def guard_memory() -> None:
    """Keep secrets out of core dumps and, where the whole process may be locked, out of swap."""
    if sys.platform == "linux":
        import ctypes
        import resource

        libc = ctypes.CDLL(None)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
        # Under a finite limit, locking would make a later allocation fail.
        if resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] == resource.RLIM_INFINITY:
            libc.mlockall(_MCL_CURRENT_FUTURE_ONFAULT)


class _Supervisor:
    """systemd's notification socket, if there is one."""

    def __init__(self) -> None:
        self._address = os.environ.get("NOTIFY_SOCKET")
        self._next_ping = 0.0

    def ready(self) -> None:
        self._send(b"READY=1")

    def alive(self) -> None:
        if self._address and time.monotonic() >= self._next_ping:
            self._next_ping = time.monotonic() + _WATCHDOG_INTERVAL
            self._send(b"WATCHDOG=1")

    def _send(self, message: bytes) -> None:
        if sys.platform == "linux" and self._address:
            abstract = self._address.startswith("@")
            notifier = _socket.socket(_socket.AF_UNIX, _socket.SOCK_DGRAM)
            with contextlib.closing(notifier):
                notifier.sendto(message, "\0" + self._address[1:] if abstract else self._address)


SUPERVISOR = _Supervisor()
