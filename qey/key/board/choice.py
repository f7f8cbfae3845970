"""Opens the board that the ``presence`` setting names."""

import contextlib
import sys

from qey.config import Settings
from qey.errors import QeyError
from qey.key.board.base import AutomaticBoard, Board

ON_PINS = ("gpio", "gpiod")


def open_board(settings: Settings, second_button: int | None = None) -> Board:
    if settings.presence in ON_PINS:
        from qey.key.board import pins
        from qey.key.board.gpio import GpioBoard

        def claim(led: int, button: int) -> pins.Pins:
            claimed = pins.open_pins(settings.presence, led, button)
            if second_button is not None and second_button not in (led, button):
                with contextlib.suppress(QeyError):  # something else has that pin
                    second = pins.open_switches(settings.presence, [second_button])
                    return pins.WithSecondButton(claimed, second)
            return claimed

        return GpioBoard(settings.led_pin, settings.button_pin, claim)
    if settings.presence == "terminal":
        from qey.key.board.terminal import TerminalBoard

        return TerminalBoard()
    if settings.presence == "auto":
        warning = "Warning: presence is auto, so every request is approved without a touch."
        print(warning, file=sys.stderr, flush=True)
        return AutomaticBoard()
    return Board()
