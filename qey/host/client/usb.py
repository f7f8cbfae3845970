"""Opens python-fido2's USB devices, with what each system needs on top for a Qey."""

import contextlib
import math
import select
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from fido2 import hid
from fido2.hid.base import CtapHidConnection, FileCtapHidConnection, HidDescriptor

from qey.hid.framing import BROADCAST, INITIAL, Command
from qey.hid.transport import REPORT_DESCRIPTOR

PATIENCE = 30.0  # seconds of silence; a key at work sends a keepalive every tenth of one

_CHANNEL, _NONCE = slice(0, 4), slice(7, 15)
_NEW_CHANNEL = BROADCAST + bytes([INITIAL | Command.INIT])


class _Watched(CtapHidConnection):
    """Puts a time limit on each read.

    python-fido2 would wait for ever on a key that has power but has lost the request.
    """

    def __init__(self, connection: FileCtapHidConnection) -> None:
        self._connection = connection

    def read_packet(self) -> bytes:
        if not select.select([self._connection.handle], [], [], PATIENCE)[0]:
            raise TimeoutError("The key stopped answering")
        report: bytes = self._connection.read_packet()
        return report

    def write_packet(self, data: bytes) -> None:
        self._connection.write_packet(data)

    def close(self) -> None:
        self._connection.close()


class Interrupted(CtapHidConnection):
    """Cancels a read from another thread, where the read cannot be given a time limit."""

    def __init__(self, connection: CtapHidConnection, cancel: Callable[[], object]) -> None:
        self._connection = connection
        self._cancel = cancel
        self._deadline = math.inf
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def read_packet(self) -> bytes:
        with self._watched():
            report: bytes = self._connection.read_packet()
        return report

    def write_packet(self, data: bytes) -> None:
        with self._watched():
            self._connection.write_packet(data)

    def close(self) -> None:
        self._closed.set()
        self._connection.close()

    @contextlib.contextmanager
    def _watched(self) -> Iterator[None]:
        self._deadline = time.monotonic() + PATIENCE
        try:
            yield
        finally:
            self._deadline = math.inf

    def _watch(self) -> None:
        while not self._closed.wait(PATIENCE / 30):
            if time.monotonic() > self._deadline:
                self._cancel()


class OwnChannel(CtapHidConnection):
    """Skips the reports that are meant for another program.

    Every program that has a key open is given all of its reports, whoever they are for.

    python-fido2 gives up at one for another channel, or for another program's INIT.
    """

    def __init__(self, connection: CtapHidConnection) -> None:
        self._connection = connection
        self._sent = b""

    def write_packet(self, data: bytes) -> None:
        self._sent = data
        self._connection.write_packet(data)

    def read_packet(self) -> bytes:
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            report: bytes = self._connection.read_packet()
            if report[_CHANNEL] != self._sent[_CHANNEL]:
                continue
            if not report.startswith(_NEW_CHANNEL) or report[_NONCE] == self._sent[_NONCE]:
                return report
        raise TimeoutError("The key stopped answering")

    def close(self) -> None:
        self._connection.close()


if sys.platform == "win32":
    import ctypes

    NO_PERMISSION = (
        "Windows lets only an administrator reach a security key; "
        "run this from a terminal opened with 'Run as administrator'."
    )
    _QUEUED_REPORTS = 512  # the most that Windows allows

    def descriptors() -> list[HidDescriptor]:
        """List the FIDO devices afresh.

        python-fido2 would go on skipping a key that failed once, as one that is starting may.
        """
        from fido2.hid import windows

        windows._descriptor_cache.clear()
        return list(hid.list_descriptors())

    def connect(descriptor: HidDescriptor) -> CtapHidConnection:
        """Open a device with a longer queue for its reports.

        A reply has up to 129 reports, and by default Windows keeps only the latest 32.
        """
        from ctypes import wintypes

        from fido2.hid import windows

        connection = windows.WinCtapHidConnection(descriptor)
        set_queue = windows.hid.HidD_SetNumInputBuffers
        set_queue.argtypes, set_queue.restype = [wintypes.HANDLE, wintypes.ULONG], wintypes.BOOLEAN
        if not set_queue(connection.handle, _QUEUED_REPORTS):
            error = ctypes.WinError()
            connection.close()
            raise error
        return cancellable(connection, connection.handle)

    def cancellable(connection: CtapHidConnection, handle: int) -> Interrupted:
        from ctypes import wintypes

        from fido2.hid import windows

        cancel = windows.kernel32.CancelIoEx  # after which python-fido2's call raises OSError
        cancel.argtypes, cancel.restype = [wintypes.HANDLE, wintypes.LPVOID], wintypes.BOOL
        return Interrupted(connection, lambda: cancel(handle, None))

    def hides_a_key(listed: int) -> bool:
        return not ctypes.windll.shell32.IsUserAnAdmin()

else:
    NO_PERMISSION = (
        "You may not open the security key; add a udev rule that gives you its /dev/hidraw "
        "device (see docs/troubleshooting.md), or use sudo."
    )

    def descriptors() -> list[HidDescriptor]:
        return list(hid.list_descriptors())

    def connect(descriptor: HidDescriptor) -> CtapHidConnection:
        connection: CtapHidConnection = hid.open_connection(descriptor)
        return _Watched(connection) if isinstance(connection, FileCtapHidConnection) else connection

    def hides_a_key(listed: int) -> bool:
        """Tell whether more FIDO devices are plugged in than were listed.

        python-fido2 leaves out the devices that it may not open, so count them in sysfs.
        """
        found = Path("/sys/class/hidraw").glob("*/device/report_descriptor")
        return sum(path.read_bytes().startswith(REPORT_DESCRIPTOR[:3]) for path in found) > listed
