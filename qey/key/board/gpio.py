"""Drives an LED on the Pi's header, and decides what counts as a touch of its button.

The button is polled, because RPi.GPIO's edge detection fails on current kernels.
"""

import threading
import time
from collections.abc import Callable

from qey.key.board.base import Board, Fault, Prompt, Stake
from qey.key.board.pins import Pins, RpiGpioPins

DEBOUNCE = 0.03
_POLL_INTERVAL = 0.005

# The LED's patterns: one character, lit or dark, for each step.
_STEP = 0.05
READY = "#"
WAITING = ".....#####"
ERASING = "." * 14 + "##..##..##"
FILLING = "#" * 24 + "..##..##.."
ASKING = {Stake.ORDINARY: WAITING, Stake.ERASES: ERASING, Stake.FILLS: FILLING}
WINK = ".#"
UNANSWERED = "#" * 36 + "...."  # ready, but no computer has answered on USB
# The Pi's firmware has codes on the same LED. None starts with a flicker, or has these counts.
FLASHES = {Fault.USB: 1, Fault.SETTINGS: 2, Fault.STORE: 5, Fault.SYSTEM: 6}
_FLICKER, _FLASH, _PAUSE = "#." * 10, "#" * 8 + "." * 8, "." * 12
FAULTS = {kind: _FLICKER + _PAUSE + _FLASH * count + _PAUSE for kind, count in FLASHES.items()}
_WINK_LENGTH = 1.0


def lit(pattern: str, elapsed: float) -> bool:
    return pattern[int(elapsed / _STEP) % len(pattern)] == "#"


class TouchDetector:
    """Finds a touch in samples of the button: a steady release, and then a steady press.

    So a button that was already down, or is stuck, is no touch, even if its contacts chatter.
    """

    def __init__(self, hold: float = 0.0) -> None:
        self._hold = max(hold, DEBOUNCE)
        self._was_released = False
        self._pressed: bool | None = None
        self._since = 0.0

    def sample(self, pressed: bool, now: float) -> bool:
        """Take one sample, and say whether it completes a touch."""
        if pressed != self._pressed:
            self._pressed, self._since = pressed, now
        steady_for = now - self._since
        if not pressed and steady_for >= DEBOUNCE:
            self._was_released = True
        return pressed and self._was_released and steady_for >= self._hold


class GpioBoard(Board):
    """Drives the LED and watches the button on the header's pins.

    One thread owns the pins. It sleeps for as long as the LED is steady.
    """

    def __init__(
        self, led_pin: int, button_pin: int, claim: Callable[[int, int], Pins] = RpiGpioPins
    ) -> None:
        self._pins = claim(led_pin, button_pin)
        self._changed = threading.Condition()
        self._prompt: Prompt | None = None
        self._detector = TouchDetector()
        self._pattern = "."  # Dark until the key is ready.
        self._pattern_start = 0.0
        self._wink_end = 0.0
        self._answered = True
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="gpio", daemon=True)
        self._thread.start()

    def ready(self) -> None:
        self._show(READY)

    def cable(self, answered: bool) -> None:
        with self._changed:
            self._answered = answered
            self._changed.notify()

    def ask(self, prompt: Prompt) -> None:
        with self._changed:
            if prompt is not self._prompt:
                self._detector = TouchDetector(prompt.hold)
                self._show(ASKING[prompt.stake], prompt)

    def wink(self) -> None:
        with self._changed:
            self._wink_end = time.monotonic() + _WINK_LENGTH
            self._changed.notify()

    def fault(self, kind: Fault = Fault.STORE) -> None:
        self._show(FAULTS[kind])

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()
        self._pins.light(False)
        self._pins.release()

    def _show(self, pattern: str, prompt: Prompt | None = None) -> None:
        with self._changed:
            self._pattern, self._prompt = pattern, prompt
            self._pattern_start = time.monotonic()
            self._changed.notify()

    def _run(self) -> None:
        with self._changed:
            while not self._closed:
                if self._prompt:
                    self._watch_button(self._prompt)
                now = time.monotonic()
                # A wink never hides that a press would approve something.
                pattern = WINK if now < self._wink_end and not self._prompt else self._pattern
                if pattern == READY and not self._answered:
                    pattern = UNANSWERED
                self._pins.light(lit(pattern, now - self._pattern_start))
                self._changed.wait(_POLL_INTERVAL if len(pattern) > 1 else None)

    def _watch_button(self, prompt: Prompt) -> None:
        pressed = self._pins.pressed()
        now = time.monotonic()
        if now > prompt.deadline:
            self.ready()
        elif self._detector.sample(pressed, now):
            prompt.touched = True
            self.ready()
