"""Makes the Pi's USB port a CCID reader, through Linux's FunctionFS."""

import contextlib
import os
import queue
import select
import struct
import sys
import threading
import time
from pathlib import Path

from qey.ccid.protocol import CLASS_DESCRIPTOR, EXTENSION_INTERVAL, Ccid
from qey.ccid.reader import Exchange, Reader
from qey.errors import QeyError

# The script that builds the gadget mounts the function here, or leaves a file that says why not.
MOUNT, FAILURE = Path("/run/qey-ccid"), Path("/run/qey-ccid.failed")

_EVENT = struct.Struct("<BBHHHB3x")  # a control request, if it is one, and the event's type
_UNBIND, _ENABLE, _DISABLE, _SETUP, _RESUME = 1, 2, 3, 4, 6
_ABORT_REQUEST = (0x21, 0x01)
_ENDPOINT_DESCRIPTOR = 0x80096782  # an ioctl
_PAUSE = 0.05
_ENDPOINT = struct.Struct("<BBBBHB")  # length, type, address, kind, packet size, polling interval
_BULK, _INTERRUPT = 2, 3


def _descriptors() -> bytes:
    """Describe one interface with two bulk endpoints and an interrupt one, at both speeds."""

    def at_speed(packet_size: int) -> bytes:
        interface = bytes([9, 4, 0, 0, 3, 0x0B, 0, 0, 0])
        bulk = (_ENDPOINT.pack(7, 5, each, _BULK, packet_size, 0) for each in (0x01, 0x82))
        interrupt = _ENDPOINT.pack(7, 5, 0x83, _INTERRUPT, 8, 4)
        return interface + CLASS_DESCRIPTOR + b"".join(bulk) + interrupt

    body = at_speed(64) + at_speed(512)
    return struct.pack("<5I", 3, 20 + len(body), 0b11, 5, 5) + body


_NO_STRINGS = struct.pack("<4I", 2, 16, 0, 0)


class UsbReader(Reader):
    """Serves the host as a smart-card reader on USB.

    FunctionFS's data endpoints cannot be polled, so each has a thread that blocks on it.

    A bus reset ends a connection, and nothing of one connection may reach the next. Only the
    control endpoint's events tell of that, so each thread takes them in before it acts. The data
    endpoints are opened as non-blocking: a transfer still waits for the host, but one that begins
    with no host fails, and does not wait for the next.
    """

    def __init__(self) -> None:
        """Create the USB function, which joins the gadget when that is connected."""
        super().__init__()
        self._ccid = Ccid()
        self._outgoing: queue.SimpleQueue[tuple[int, bytes | None]] = queue.SimpleQueue()
        self._connection = 0  # which counts the beginnings and the ends of connections
        self._connected = threading.Event()
        self._slot_changed = threading.Event()
        self._events = threading.Lock()  # taken before the other lock
        if not (MOUNT / "ep0").exists():
            raise QeyError(self.trouble() or "The system has not prepared it; replug the key.")
        with contextlib.ExitStack() as failure:
            self._control = failure.enter_context((MOUNT / "ep0").open("r+b", buffering=0))
            self._control.write(_descriptors())
            self._control.write(_NO_STRINGS)
            self._out, self._in, self._interrupt = (
                failure.enter_context(open(MOUNT / name, "r+b", 0, opener=_without_blocking))
                for name in ("ep1", "ep2", "ep3")
            )
            failure.pop_all()
        self._start(self._watch, self._read, self._write, self._notify)

    @property
    def session(self) -> int:
        return self._ccid.session

    def reply(self, exchange: Exchange, response: bytes) -> None:
        with self._lock:
            self._send(self._ccid.finish(exchange, response))

    def take_card_out(self) -> None:
        with self._lock:
            self._send(self._ccid.take_card_out(time.monotonic()))
        self._slot_changed.set()

    def trouble(self) -> str | None:
        with contextlib.suppress(OSError):
            return FAILURE.read_text().strip()
        return None

    def _send(self, message: bytes | None) -> None:
        """Queue a message, with the lock held. None only has the writer look for a command."""
        self._outgoing.put((self._connection, message))

    def _watch(self) -> None:
        while True:
            select.select([self._control], [], [])
            self._catch_up()

    def _catch_up(self) -> int:
        """Handle the events that have come, and return the number of the connection."""
        with self._events:
            while select.select([self._control], [], [], 0)[0]:
                try:
                    self._handle_event(self._control.fileno())
                except (OSError, struct.error):  # which a stall gives too
                    time.sleep(_PAUSE)
            return self._connection

    def _handle_event(self, control: int) -> None:
        kind, request, *_, event = _EVENT.unpack(os.read(control, _EVENT.size))
        if event in (_UNBIND, _DISABLE, _ENABLE):  # Each replaces any other that is still unread.
            with self._lock:
                self._connection += 1
                self._ccid.disconnect()
                self._ccid.announce_card()
            self._slot_changed.set()
            (self._connected.set if event == _ENABLE else self._connected.clear)()
            self.wake()
        elif event == _SETUP and ((kind, request) == _ABORT_REQUEST or kind & 0x80):
            os.read(control, 0)  # which accepts a request to the key, and stalls any other
        elif event == _SETUP:
            os.write(control, b"")
        elif event == _RESUME:
            with self._lock:
                self._ccid.announce_card()
            self._slot_changed.set()

    def _read(self) -> None:
        while self._connected.wait():
            connection = self._catch_up()
            try:
                size = _packet_size(self._out.fileno())
                packet = os.read(self._out.fileno(), size)
            except OSError:
                time.sleep(_PAUSE)
                continue
            self._catch_up()
            with self._lock:
                if connection == self._connection:
                    self._receive(packet, len(packet) == size)

    def _receive(self, packet: bytes, is_full: bool) -> None:
        before, session = self._ccid.exchange, self._ccid.session
        self._send(self._ccid.receive(packet, is_full, time.monotonic()))
        if self._ccid.exchange and self._ccid.exchange is not before:
            self._offer(self._ccid.exchange)
        elif self._ccid.session != session:
            self.wake()

    def _write(self) -> None:
        """Send the queued messages, and ask the host for more time while a command runs."""
        while True:
            patience = EXTENSION_INTERVAL if self._ccid.exchange else None
            try:
                connection, message = self._outgoing.get(timeout=patience)
            except queue.Empty:
                with self._lock:
                    connection, message = self._connection, self._ccid.ask_for_time()
            with contextlib.suppress(OSError):
                if message:
                    self._transfer(self._in.fileno(), message, connection)
                if message and len(message) % _packet_size(self._in.fileno()) == 0:
                    self._transfer(self._in.fileno(), b"", connection)

    def _notify(self) -> None:
        """Tell the host whenever the card leaves or comes back."""
        while self._connected.wait():
            self._slot_changed.clear()
            with self._lock:
                connection, now = self._connection, time.monotonic()
                notice, seconds_out = self._ccid.next_notice(now), self._ccid.seconds_out(now)
            if notice:
                with contextlib.suppress(OSError):
                    self._transfer(self._interrupt.fileno(), notice, connection)
            else:
                self._slot_changed.wait(seconds_out or None)

    def _transfer(self, endpoint: int, message: bytes, connection: int) -> None:
        """Send a message, unless its connection ends first."""
        while self._catch_up() == connection and self._connected.is_set():
            try:
                os.write(endpoint, message)
                return
            except BlockingIOError:  # An unpatched dwc2 takes nothing while the bus is suspended.
                time.sleep(_PAUSE)


def _without_blocking(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))  # Windows has no such flag.


def _packet_size(endpoint: int) -> int:
    if sys.platform == "linux":
        import fcntl

        return int.from_bytes(fcntl.ioctl(endpoint, _ENDPOINT_DESCRIPTOR, bytes(9))[4:6], "little")
    raise NotImplementedError
