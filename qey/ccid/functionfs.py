"""Makes the Pi's USB port a CCID reader, through Linux's FunctionFS."""

import contextlib
import os
import queue
import select
import struct
import sys
import time
from pathlib import Path

from qey.ccid.protocol import CLASS_DESCRIPTOR, EXTENSION_INTERVAL, Ccid
from qey.ccid.reader import Exchange, Reader
from qey.errors import QeyError

# The script that builds the gadget mounts the function here, or leaves a file that says why not.
MOUNT, FAILURE = Path("/run/qey-ccid"), Path("/run/qey-ccid.failed")

_EVENT = struct.Struct("<BBHHHB3x")  # a control request, if it is one, and the event's type
_UNBIND, _DISABLE, _SETUP = 1, 3, 4
_ABORT_REQUEST = (0x21, 0x01)
_ENDPOINT_DESCRIPTOR = 0x80096782  # the ioctl, which waits until a host has configured the gadget
_PAUSE = 0.05


def _descriptors() -> bytes:
    """Describe one interface with two bulk endpoints, at full speed and at high speed."""

    def at_speed(packet_size: int) -> bytes:
        interface = bytes([9, 4, 0, 0, 2, 0x0B, 0, 0, 0])
        bulk = (struct.pack("<BBBBHB", 7, 5, each, 2, packet_size, 0) for each in (0x01, 0x82))
        return interface + CLASS_DESCRIPTOR + b"".join(bulk)

    body = at_speed(64) + at_speed(512)
    return struct.pack("<5I", 3, 20 + len(body), 0b11, 4, 4) + body


_NO_STRINGS = struct.pack("<4I", 2, 16, 0, 0)


class UsbReader(Reader):
    """Serves the host as a smart-card reader on USB.

    FunctionFS's data endpoints cannot be polled, so each has a thread that blocks on it.
    """

    def __init__(self) -> None:
        """Create the USB function, which joins the gadget when that is connected."""
        super().__init__()
        self._ccid = Ccid()
        self._outgoing: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        if not (MOUNT / "ep0").exists():
            raise QeyError(self.trouble() or "The system has not prepared it; replug the key.")
        with contextlib.ExitStack() as failure:
            self._control = failure.enter_context((MOUNT / "ep0").open("r+b", buffering=0))
            self._control.write(_descriptors())
            self._control.write(_NO_STRINGS)
            self._out, self._in = (
                failure.enter_context((MOUNT / name).open("r+b", buffering=0))
                for name in ("ep1", "ep2")
            )
            failure.pop_all()
        self._start(self._watch, self._read, self._write)

    @property
    def session(self) -> int:
        return self._ccid.session

    def reply(self, exchange: Exchange, response: bytes) -> None:
        with self._lock:
            self._outgoing.put(self._ccid.finish(exchange, response))

    def take_card_out(self) -> None:
        with self._lock:
            self._outgoing.put(self._ccid.take_card_out(time.monotonic()))

    def trouble(self) -> str | None:
        with contextlib.suppress(OSError):
            return FAILURE.read_text().strip()
        return None

    def _watch(self) -> None:
        control = self._control.fileno()
        while True:
            select.select([control], [], [])
            try:
                kind, request, *_, event = _EVENT.unpack(os.read(control, _EVENT.size))
                if event in (_UNBIND, _DISABLE):
                    with self._lock:
                        self._ccid.disconnect()
                    self.wake()
                elif event == _SETUP and ((kind, request) == _ABORT_REQUEST or kind & 0x80):
                    os.read(control, 0)  # which accepts a request to the key, and stalls any other
                elif event == _SETUP:
                    os.write(control, b"")
            except (OSError, struct.error):  # which a stall gives too
                time.sleep(_PAUSE)

    def _read(self) -> None:
        while True:
            try:
                size = _packet_size(self._out.fileno())
                packet = os.read(self._out.fileno(), size)
            except OSError:
                time.sleep(_PAUSE)
                continue
            with self._lock:
                before, session = self._ccid.exchange, self._ccid.session
                self._outgoing.put(
                    self._ccid.receive(packet, len(packet) == size, time.monotonic())
                )
                if self._ccid.exchange not in (None, before):
                    assert self._ccid.exchange is not None
                    self._offer(self._ccid.exchange)
                elif self._ccid.session != session:
                    self.wake()

    def _write(self) -> None:
        """Send the queued messages, and ask the host for more time while a command runs.

        None in the queue only wakes this, to look whether a command is under way.
        """
        while True:
            patience = EXTENSION_INTERVAL if self._ccid.exchange else None
            try:
                message = self._outgoing.get(timeout=patience)
            except queue.Empty:
                with self._lock:
                    message = self._ccid.ask_for_time()
            with contextlib.suppress(OSError):
                if message:
                    os.write(self._in.fileno(), message)
                if message and len(message) % _packet_size(self._in.fileno()) == 0:
                    os.write(self._in.fileno(), b"")


def _packet_size(endpoint: int) -> int:
    if sys.platform == "linux":
        import fcntl

        return int.from_bytes(fcntl.ioctl(endpoint, _ENDPOINT_DESCRIPTOR, bytes(9))[4:6], "little")
    raise NotImplementedError
