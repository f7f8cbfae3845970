"""The owner's eye and finger, on the simulated GPIO chip."""

import contextlib
import threading
import time
from pathlib import Path

from tests.usb.system import PATIENCE, wait_for

_CHIP = Path("/sys/devices/platform/gpio-sim.0/gpiochip0")
_LED = _CHIP / "sim_gpio16/value"
_BUTTON = _CHIP / "sim_gpio26/pull"
_FOR_A_RESET = 3.0


def led_is_lit():
    return _LED.read_text().strip() == "1"


def await_blinks(count=1):
    """Return once the LED has gone dark and lit up again ``count`` times."""
    for _ in range(count):
        wait_for(lambda: not led_is_lit(), interval=0.01)
        wait_for(led_is_lit, interval=0.01)


def await_steady_light(timeout=PATIENCE):
    """Return once the LED has stayed lit for longer than any blink."""
    wait_for(lambda: all(time.sleep(0.02) or led_is_lit() for _ in range(40)), timeout)


def press():
    _BUTTON.write_text("pull-down")


def release():
    _BUTTON.write_text("pull-up")


def _stays_dark():
    return all(time.sleep(0.02) or not led_is_lit() for _ in range(8))


@contextlib.contextmanager
def touching(hold=0.15):
    """Press the button for ``hold`` seconds whenever the LED leaves its steady light.

    A reset's pattern begins with a longer dark, and the press then lasts for long enough.
    """
    done = threading.Event()

    def watch():
        while not done.wait(0.03):
            if not led_is_lit():
                time.sleep(0.08)  # The key wants to see the button up first.
                press()
                time.sleep(hold)
                if hold < _FOR_A_RESET and _stays_dark():
                    time.sleep(_FOR_A_RESET)
                release()

    finger = threading.Thread(target=watch, daemon=True)
    finger.start()
    try:
        yield
    finally:
        done.set()
        finger.join()
