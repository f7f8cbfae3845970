"""Opens the pins of the LED, the button and the switches, through RPi.GPIO or the kernel."""

import contextlib
import importlib
import os
from collections.abc import Collection
from typing import Protocol

from qey.errors import QeyError
from qey.key.board import lines
from qey.shared.words import listed

_OWN_LED = "/sys/class/leds/ACT/brightness"


class Pins(Protocol):
    def light(self, lit: bool) -> None: ...

    def pressed(self) -> bool:
        """Tell whether the button is down, and so pulls its pin to ground."""

    def release(self) -> None: ...


class Switches(Protocol):
    def down(self) -> set[int]:
        """Return the pins that are pulled to ground."""

    def release(self) -> None: ...


class _RpiGpio:
    """Reads pins through the RPi.GPIO interface, which Raspberry Pi OS has."""

    def __init__(self, inputs: Collection[int], outputs: Collection[int] = ()) -> None:
        self._inputs, self._all = inputs, [*outputs, *inputs]
        try:
            self._gpio = gpio = importlib.import_module("RPi.GPIO")
            gpio.setwarnings(False)
            gpio.setmode(gpio.BCM)
            for pin in outputs:
                gpio.setup(pin, gpio.OUT, initial=gpio.LOW)
            for pin in inputs:
                gpio.setup(pin, gpio.IN, pull_up_down=gpio.PUD_UP)
        except ImportError:
            raise QeyError(
                "The button needs the RPi.GPIO interface; on a Pi run 'sudo make install', "
                "and elsewhere use --presence terminal."
            ) from None
        except Exception as error:  # Each library behind the interface has errors of its own.
            raise _unusable(self._all, str(error).strip("'.!")) from None

    def down(self) -> set[int]:
        return {pin for pin in self._inputs if not self._gpio.input(pin)}

    def release(self) -> None:
        self._gpio.cleanup(self._all)


class RpiGpioPins(_RpiGpio):
    def __init__(self, led: int, button: int) -> None:
        super().__init__([button], [led])
        self._led = led

    def light(self, lit: bool) -> None:
        self._gpio.output(self._led, lit)

    def pressed(self) -> bool:
        return bool(self.down())


class _Gpiod:
    """Reads pins through Linux's GPIO device."""

    def __init__(self, pins: Collection[int]) -> None:
        try:
            self._switches = lines.Lines(list(pins), lines.SWITCH)
        except OSError as error:
            raise _unusable(list(pins), error.strerror) from None

    def down(self) -> set[int]:
        return self._switches.active()

    def release(self) -> None:
        self._switches.release()


class GpiodPins(_Gpiod):
    """Drives the LED and reads the button through Linux's GPIO device.

    The board's own LED follows, where the key may write to it.
    """

    def __init__(self, led: int, button: int) -> None:
        super().__init__([button])
        try:
            self._led = lines.Lines([led], lines.OUTPUT)
        except OSError as error:
            raise _unusable([led], error.strerror) from None
        self._lit: bool | None = None
        self._own_led: int | None = None
        with contextlib.suppress(OSError):
            self._own_led = os.open(_OWN_LED, os.O_WRONLY)

    def light(self, lit: bool) -> None:
        if lit != self._lit:
            self._lit = lit
            self._led.drive(lit)
            if self._own_led is not None:
                os.write(self._own_led, b"1" if lit else b"0")

    def pressed(self) -> bool:
        return bool(self.down())

    def release(self) -> None:
        super().release()
        self._led.release()
        if self._own_led is not None:
            os.close(self._own_led)


class WithSecondButton:
    """Lets either of two buttons give a touch.

    The second counts once it has been seen up: it may be stuck.
    """

    def __init__(self, pins: Pins, second: Switches) -> None:
        self._pins, self._second = pins, second
        self._seen_up = False

    def light(self, lit: bool) -> None:
        self._pins.light(lit)

    def pressed(self) -> bool:
        down = bool(self._second.down())
        self._seen_up |= not down
        return self._pins.pressed() or (down and self._seen_up)

    def release(self) -> None:
        self._second.release()
        self._pins.release()


def open_pins(presence: str, led: int, button: int) -> Pins:
    return (GpiodPins if presence == "gpiod" else RpiGpioPins)(led, button)


def open_switches(presence: str, pins: Collection[int]) -> Switches:
    return (_Gpiod if presence == "gpiod" else _RpiGpio)(pins)


def _unusable(pins: list[int], why: object) -> QeyError:
    return QeyError(f"Cannot use GPIO {listed([str(pin) for pin in pins])}: {why}.")
