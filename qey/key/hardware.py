"""Opens the board and the screen that the settings ask for, as far as they are there."""

import contextlib
import os
from typing import TYPE_CHECKING

from qey.config import Settings
from qey.errors import QeyError, cause
from qey.key.board.base import Board
from qey.key.board.choice import ON_PINS, open_board
from qey.key.screen import wiring

if TYPE_CHECKING:
    from qey.key.screen.screen import Panel, Screen


class Hardware:
    """Holds the board, and the screen or the reason why it is not used.

    It is no NamedTuple, since that would compile the quoted annotation, and Python's first
    compilation is a hundredth of the boot.
    """

    def __init__(
        self, board: Board, screen: "Screen | None" = None, trouble: str | None = None
    ) -> None:
        self.board = board
        self.screen = screen
        self.trouble = trouble

    def close(self) -> None:
        if self.screen:
            self.screen.close()
        self.board.close()


def open_hardware(settings: Settings) -> Hardware:
    """Open the board, and the screen if there is one.

    A dead display looks like none, and must lock nobody out: its #5 is then the button.
    """
    if settings.screen == "terminal":
        from qey.key.screen.terminal import Terminal

        return _with_screen(Board(), Terminal())
    if settings.screen == "none" or (
        settings.screen == "auto" and settings.presence not in ON_PINS
    ):
        return Hardware(open_board(settings))
    bonnet = trouble = None
    try:
        bonnet = _open_bonnet(settings)
    except (QeyError, OSError) as error:
        trouble = f"The screen is not used, and #5 is a plain button. {cause(error)}"
    if bonnet:
        return _with_screen(open_board(settings), bonnet)
    return Hardware(open_board(settings, wiring.PINS["a"]), trouble=trouble)


def _open_bonnet(settings: Settings) -> "Panel | None":
    try:
        bus = wiring.open_bus()
    except OSError:
        if settings.screen == "auto":
            return None
        raise
    with contextlib.ExitStack() as unused:
        unused.callback(os.close, bus)
        from qey.key.board.pins import open_switches
        from qey.key.screen import bonnet, drawing

        if {settings.led_pin, settings.button_pin} & {*wiring.PINS.values()}:
            raise QeyError("The setting led_pin or button_pin names one of its pins.")
        drawing.font()
        opened = bonnet.Bonnet(bus, open_switches(settings.presence, wiring.PINS.values()))
        unused.pop_all()
    return opened


def _with_screen(board: Board, panel: "Panel") -> Hardware:
    from qey.key.screen.screen import Screen

    return Hardware(board, Screen(panel))
