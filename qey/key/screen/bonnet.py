"""Drives Adafruit's 128x64 OLED bonnet: an SSD1306 on I2C, and seven switches to ground."""

import contextlib
import errno
import math
import os
import queue
import threading
import time

from qey.key.board.gpio import DEBOUNCE
from qey.key.board.pins import Switches
from qey.key.screen import drawing
from qey.key.screen.flow import Event, Press, Release
from qey.key.screen.pages import Switch
from qey.key.screen.wiring import PINS
from qey.key.screen.words import Frame

_COMMANDS, _PIXELS = b"\x00", b"\x40"
# Sent with each frame, so that a display that has lost its power for a moment comes back.
_SET_UP = bytes.fromhex(
    "d580"  # the clock
    "a83f d300 40"  # 64 rows, from the first
    "8d14"  # the charge pump
    "2000"  # pixels fill one page after another
    "a1 c8 da12"  # which way up, and how the rows are wired
    "81cf d9f1 db40"  # contrast and drive
    "a4 a6"  # show the memory, and not inverted
    "21007f 220007"  # all columns and pages follow
)
_ON, _OFF = b"\xaf", b"\xae"

_POLL_INTERVAL = 0.01
_REPEATED = (Switch.UP, Switch.DOWN)
_REPEAT_AFTER, _REPEAT_INTERVAL = 0.4, 0.15


class Debouncer:
    """Finds one switch's presses in its samples: a steady release, and then a steady press.

    So a switch that was already down, or is stuck, is never pressed, even if its contacts chatter.
    """

    def __init__(self, switch: Switch) -> None:
        self._switch = switch
        self._sample: bool | None = None
        self._since = 0.0
        self._released = False
        self._began = math.inf
        self._repeat_at = math.inf

    def sample(self, down: bool, now: float) -> Event | None:
        if down != self._sample:
            self._sample, self._since = down, now
            if down:
                self._began = min(self._began, now)  # its first contact, and not its last bounce
            else:
                self._repeat_at = math.inf
                return Release(self._switch)
        if now - self._since < DEBOUNCE:
            return None
        if not down:
            self._released, self._began = True, math.inf
        elif self._released or now >= self._repeat_at:
            repeated, self._released = not self._released, False
            pause = _REPEAT_INTERVAL if repeated else _REPEAT_AFTER
            self._repeat_at = now + pause if self._switch in _REPEATED else math.inf
            return Press(self._switch, self._began, repeated=repeated)
        return None


class Bonnet:
    """Draws on the bonnet and watches its switches, as a ``Panel``.

    It owns the bus and the switches from here on.
    """

    buttons = "#5", "#6"  # as the board prints them
    is_instant = False

    def __init__(self, bus: int, switches: Switches) -> None:
        self.events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._bus = bus
        self._switches = switches
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="switches", daemon=True)
        self._thread.start()

    def draw(self, frame: Frame) -> None:
        self._write(_COMMANDS + _SET_UP)
        self._write(_PIXELS + drawing.pixels(frame))
        self._write(_COMMANDS + (_ON if frame.title else _OFF))

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        with contextlib.suppress(OSError):
            self.draw(Frame())
        os.close(self._bus)
        self._switches.release()

    def _write(self, message: bytes) -> None:
        if os.write(self._bus, message) != len(message):
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    def _watch(self) -> None:
        debouncers = {pin: Debouncer(Switch(name)) for name, pin in PINS.items()}
        while not self._closed.wait(_POLL_INTERVAL):
            down, now = self._switches.down(), time.monotonic()
            for pin, debouncer in debouncers.items():
                if event := debouncer.sample(pin in down, now):
                    self.events.put(event)
