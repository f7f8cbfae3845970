"""Defines what the key asks of a board, and the two boards that need no person."""

from enum import Enum, auto


class Fault(Enum):
    """Names what the owner must look at. Each has an LED code of its own."""

    STORE = auto()
    SETTINGS = auto()
    SYSTEM = auto()
    USB = auto()


class Stake(Enum):
    """Says what a touch would do. The LED tells each from the others."""

    ORDINARY = auto()
    ERASES = auto()
    FILLS = auto()  # it gives the key a recovery code


class Prompt:
    """Holds one request for a touch.

    The board sets ``touched`` for a press that begins after the prompt is shown and lasts for
    ``hold`` seconds, unless ``time.monotonic()`` passes ``deadline`` first. The key may move
    the deadline while the prompt is shown.
    """

    def __init__(self, deadline: float, hold: float = 0.0, stake: Stake = Stake.ORDINARY) -> None:
        self.deadline = deadline
        self.hold = hold
        self.stake = stake
        self.touched = False


class Board:
    """Stands for a board with no LED, whose button is never pressed.

    Every method returns at once.
    """

    def ready(self) -> None:
        """Show that the key can answer, and withdraw any prompt."""

    def ask(self, prompt: Prompt) -> None:
        """Show ``prompt`` in place of any other, until it is touched or its deadline passes."""

    def cable(self, answered: bool) -> None:
        """Show whether a computer has answered on USB. May be called from any thread."""

    def wink(self) -> None:
        """Draw attention to this key for a moment. May be called from any thread."""

    def fault(self, kind: Fault = Fault.STORE) -> None:
        """Show that the key cannot work as it should, until the next ``ready`` or ``ask``."""

    def close(self) -> None:
        """Release the hardware."""


class AutomaticBoard(Board):
    """Approves everything: for tests only."""

    def ask(self, prompt: Prompt) -> None:
        prompt.touched = True
