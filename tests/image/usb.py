"""The computer's USB host, at the other end of the socket that dwc2-device.c describes."""

import collections
import contextlib
import struct
import threading
from typing import NamedTuple

PATIENCE = 600  # for anything at all: the machine that runs the tests may be busy
HIGH, FULL = "high", "full"
HID, SMART_CARD = 0x03, 0x0B
SERIAL_NUMBER = 16  # where the device's descriptor has the index of that string
ALWAYS = 2**31  # as a number of polls

_SET_ADDRESS, _GET_DESCRIPTOR, _SET_CONFIGURATION, _SET_IDLE = 5, 6, 9, 10
_DEVICE, _CONFIGURATION, _STRING, _INTERFACE, _ENDPOINT, _REPORT = 1, 2, 3, 4, 5, 0x22
_IN, _OF_CLASS, _TO_INTERFACE = 0x80, 0x20, 0x01
_ENGLISH = 0x409
_CONTROL_PACKET = 64


class Endpoint(NamedTuple):
    number: int
    packet_size: int
    interval: int


class Interface:
    def __init__(self, number):
        self.number = number
        self.to_key = self.from_key = self.notices = None


class Stall(Exception):
    """The key has refused a request."""


class Host:
    """Each wait raises ConnectionError if the key leaves the bus, or the Pi loses its power."""

    def __init__(self, cable):
        self._cable = cable
        self._changed = threading.Condition()
        self.powered = True
        self.attached = False
        self.configured = False
        self.enumerations = 0
        self.device = self.configuration = b""  # the descriptors
        self.interfaces = {}  # by class
        self._is_reset = False  # since the key last joined the bus
        self._resets_under_way = 0
        self._packets = collections.defaultdict(collections.deque)
        self._untaken = collections.Counter()
        self._stalled = set()
        self._held_at = None
        threading.Thread(target=self._listen, daemon=True).start()

    # The bus

    def enumerate(self, speed=HIGH):
        """Wait for the key to join the bus, and reset and configure it.

        The driver's own resets of the controller put it on the bus for a moment, hence the loop.
        """
        while True:
            self._wait(lambda: self.attached, on_bus=False)
            with contextlib.suppress(ConnectionResetError):
                self.reset(speed)
                return self.configure()

    def reset(self, speed=HIGH):
        with self._changed:
            self.configured, self._is_reset = False, self.attached
            self._resets_under_way += 1
            for each in (self._packets, self._untaken, self._stalled):
                each.clear()
            self._say(f"reset {speed}")

    def configure(self):
        """Make the requests with which Linux takes a HID device into use, after a reset."""
        self._descriptor(_DEVICE, length=64)
        self.control(0, _SET_ADDRESS, 1)
        self.device = self._descriptor(_DEVICE, length=18)
        length = int.from_bytes(self._descriptor(_CONFIGURATION, length=9)[2:4], "little")
        self.configuration = self._descriptor(_CONFIGURATION, length=length)
        self.interfaces = _interfaces(self.configuration)
        self.control(0, _SET_CONFIGURATION, 1)
        hid = self.interfaces[HID].number
        self.control(_OF_CLASS | _TO_INTERFACE, _SET_IDLE, 0, hid)
        self.control(_IN | _TO_INTERFACE, _GET_DESCRIPTOR, _REPORT << 8, hid, 255)
        with self._changed:
            self.configured = self._is_reset
            self.enumerations += 1

    def suspend(self):
        self._say("suspend")

    def resume(self):
        self._say("resume")

    def let_gated_chip_see_resets(self, sees):
        """Choose what a chip with its clocks stopped does. Unless told, it misses a reset."""
        self._say(f"gated {'sees' if sees else 'misses'}")

    def instructions(self):
        """Return how many the processor has run, in lockstep. It stands until the next wait."""
        with self._changed:
            assert self._changed.wait_for(lambda: self._held_at is not None, PATIENCE)
            return self._held_at

    def let_run(self):
        """Let a processor that is in lockstep go on, until the next event on the bus."""
        with self._changed:
            if self._held_at is not None:
                self._held_at = None
                self._say("go")

    # Transfers

    def string(self, index):
        return self._descriptor(_STRING, index, 255, _ENGLISH)[2:].decode("utf-16-le")

    def control(self, kind, request, value=0, index=0, length=0):
        """Make a request that carries no data to the key, and return the data of its answer."""
        self.begin_control(kind, request, value, index, length)
        answer = self.read(0, _CONTROL_PACKET, length)
        if length:
            self.write(0, b"")
            self.flush(0)
        return answer

    def begin_control(self, *fields):
        with self._changed:
            self._untaken[0] = 1
            self._say(f"setup {struct.pack('<BBHHH', *fields).hex()}")
        self.flush(0)

    def write(self, endpoint, *packets, then_suspend=False):
        """Offer packets, without waiting. A suspend follows before the key's next instruction."""
        with self._changed:
            self._untaken[endpoint] += len(packets)
            lines = [f"out {endpoint} {packet.hex()}" for packet in packets]
            self._say(*lines, *["suspend"] * then_suspend)

    def flush(self, endpoint):
        self._wait(lambda: not self._untaken[endpoint], endpoint=endpoint)

    def read(self, endpoint, packet_size, most=ALWAYS):
        """Poll for one transfer, which ends with a short packet or with ``most`` bytes."""
        transfer = b""
        while True:
            self.poll(endpoint, 1)
            transfer += (packet := self.receive(endpoint))
            if len(packet) < packet_size or len(transfer) >= most:
                return transfer

    def poll(self, endpoint, count):
        """Collect up to ``count`` more packets, for ``receive``."""
        self._say(f"in {endpoint} {count}")

    def receive(self, endpoint, timeout=PATIENCE):
        with self._changed:
            self._wait(lambda: self._packets[endpoint], timeout, endpoint)
            return self._packets[endpoint].popleft()

    def _descriptor(self, kind, index=0, length=0, language=0):
        return self.control(_IN, _GET_DESCRIPTOR, kind << 8 | index, language, length)

    # The socket

    def _say(self, *lines):
        with self._changed:
            self._cable.sendall("".join(f"{line}\n" for line in lines).encode())

    def _wait(self, condition, timeout=PATIENCE, endpoint=None, on_bus=True):
        def is_over():
            if not self.powered:
                raise ConnectionAbortedError("The Pi is off.")
            if on_bus and not self._is_reset:
                raise ConnectionResetError("The key has left the bus.")
            if endpoint in self._stalled:
                self._stalled.remove(endpoint)
                raise Stall
            return condition() or self.let_run()

        with self._changed:
            if not self._changed.wait_for(is_over, timeout):
                raise TimeoutError("The key is silent.")

    def _listen(self):
        with contextlib.suppress(OSError, ValueError), self._cable.makefile() as lines:
            for line in lines:
                with self._changed:
                    self._note(*line.split())
                    self._changed.notify_all()
        with self._changed:
            self.powered = self.attached = self.configured = False
            self._changed.notify_all()

    def _note(self, event, number=0, packet=""):
        if event in ("attached", "detached"):
            self.attached = event == "attached"
            self.configured = self._is_reset = False
        elif event == "held":
            self._held_at = int(number)
        elif event == "reset":
            self._resets_under_way -= 1
        elif self._resets_under_way:
            pass  # it happened before the reset
        elif event == "taken":
            self._untaken[int(number)] -= 1
        elif event == "data":
            self._packets[int(number)].append(bytes.fromhex(packet))
        elif event == "stall":
            self._stalled.add(int(number))


def _interfaces(descriptors):
    found = {}
    while descriptors:
        if descriptors[1] == _INTERFACE:
            interface = found[descriptors[5]] = Interface(descriptors[2])
        elif descriptors[1] == _ENDPOINT:
            address, size, interval = struct.unpack_from("<2xBxHB", descriptors)
            endpoint = Endpoint(address & ~_IN, size, interval)
            if not address & _IN:
                interface.to_key = endpoint
            elif interface.from_key:  # A reader's interrupt endpoint follows its bulk one.
                interface.notices = endpoint
            else:
                interface.from_key = endpoint
        descriptors = descriptors[descriptors[0] :]
    return found
