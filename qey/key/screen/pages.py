"""Defines what can be on the screen.

A page has a frame, and a table of what each switch does to it.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from enum import Enum
from typing import Any, Generic, TypeVar

from qey.device.owner import Declined
from qey.key.screen import words
from qey.key.screen.words import COLUMNS, ROWS, Frame

T = TypeVar("T")

PATIENCE = 120.0  # seconds without a press
PATIENCE_FOR_PAPER = 900.0
# For the first press on a request's PIN page. Its client may have another key to try, or be dead.
PATIENCE_UNATTENDED = 18.0


class Switch(Enum):
    UP = "up"
    DOWN = "down"
    LEFT = "left"
    RIGHT = "right"
    PRESS = "press"  # of the joystick
    A = "a"
    B = "b"


Moves = Mapping[Switch, Callable[[], None]]


class Page(Generic[T]):
    """Shows a frame, and answers the switches.

    It ends when it has an outcome. B declines, unless it has another move.
    """

    hold = 0.0  # seconds for which A must be down
    destroys = False  # so it is guarded like a request's, though it is the owner's own
    is_entry = False  # its A may run ahead of the glass, like the other switches
    repeats = True  # a switch that is kept down counts again and again

    def __init__(self, patience: float = PATIENCE) -> None:
        self.patience = patience
        self.outcome: T | Declined | None = None

    def frame(self) -> Frame:
        raise NotImplementedError

    def moves(self) -> Moves:
        raise NotImplementedError

    def type(self, text: str) -> None:
        """Take a whole entry at once, from the emulator's pipe."""

    def press(self, switch: Switch) -> None:
        if move := self.moves().get(switch):
            move()
        elif switch is Switch.B:
            self.end(Declined.DENIED)

    @property
    def half_entered(self) -> bool:
        return False

    def takes_over(self, interrupted: "Page[Any]") -> bool:
        """Go on with what was entered there, if this page asks for the very same."""
        return False

    def covered(self) -> None:
        """Note that another page has taken the glass, and this one may come back."""

    def end(self, outcome: T | Declined) -> None:
        if self.outcome is None:
            self.outcome = outcome


Dialog = Generator[Page[Any], None, T]  # it is resumed once the page that it gave has ended


def ask(page: Page[T]) -> Dialog[T | Declined]:
    yield page
    assert page.outcome is not None
    return page.outcome


class Dark(Page[bool]):
    def frame(self) -> Frame:
        return Frame()

    def covered(self) -> None:
        self.end(True)

    def moves(self) -> Moves:
        return dict.fromkeys(Switch, lambda: self.end(True))


class Interlude(Page[bool]):
    """Takes up presses that were meant for another page. It ends with its time, or with B."""

    def __init__(self, frame: Frame, patience: float) -> None:
        super().__init__(patience)
        self._frame = frame

    def frame(self) -> Frame:
        return self._frame

    def moves(self) -> Moves:
        return {}


class Question(Page[bool]):
    """Asks for a yes or a no.

    With ``must_read``, A turns the page until the last row has been shown.
    """

    def __init__(
        self,
        title: str,
        body: Sequence[str],
        hint: str = "{a} yes   {b} no",
        *,
        hold: float = 0.0,
        patience: float = PATIENCE,
        must_read: bool = False,
        destroys: bool = False,
    ) -> None:
        super().__init__(patience)
        self.title, self.body, self.hold, self.destroys = title, body, hold, destroys
        self._hint = f"Hold {{a}} for {hold:.0f} s {{b}} no" if hold else hint
        self._unread = must_read and len(body) > ROWS
        self._top = 0

    def frame(self) -> Frame:
        hint = "{a} more  {b} no" if self._unread else self._hint
        rows, more = self.body[self._top :][:ROWS], self._top + ROWS < len(self.body)
        if more and self.hold:  # the mark for more takes a column
            hint = hint.replace(" for", "")
        return Frame(self.title, tuple(rows), hint, more=more)

    def moves(self) -> Moves:
        return {
            Switch.UP: lambda: self._scroll(-1),
            Switch.DOWN: lambda: self._scroll(1),
            Switch.A: lambda: self._scroll(ROWS) if self._unread else self.end(True),
        }

    def _scroll(self, rows: int) -> None:
        self._top = max(min(self._top + rows, len(self.body) - ROWS), 0)
        self._unread &= self._top + ROWS < len(self.body)


class Choice(Page[int]):
    """Lets the owner choose among items, shown one at a time below rows that all share.

    A push shows more of a long one.

    Each is first shown at the row that tells it from the others.
    """

    def __init__(
        self,
        title: str,
        items: Sequence[Sequence[str]],
        verb: str = "yes",
        *,
        head: Sequence[str] = (),
        patience: float = PATIENCE,
    ) -> None:
        super().__init__(patience)
        self._title, self._items, self._verb, self._head = title, items, verb, head
        self._room = ROWS - len(head)
        self._at = 0
        self._move(0)

    def frame(self) -> Frame:
        rows, place = self._items[self._at], f"{self._at + 1}/{len(self._items)}"
        others = ["push:all "] * (len(rows) > self._room) + ["{b} no ", ""]
        hints = (f"{{a}} {self._verb} {other}{place}" for other in others)
        hint = next(each for each in hints if len(each.format(a="#5", b="#6")) <= COLUMNS)
        return Frame(self._title, (*self._head, *rows[self._top :][: self._room]), hint)

    def moves(self) -> Moves:
        return {
            Switch.UP: lambda: self._move(-1),
            Switch.DOWN: lambda: self._move(1),
            Switch.LEFT: lambda: self._move(-10),
            Switch.RIGHT: lambda: self._move(10),
            Switch.PRESS: self._read_on,
            Switch.A: lambda: self.end(self._at),
        }

    def _move(self, items: int) -> None:
        self._at = (self._at + items) % len(self._items)
        rows = self._items[self._at]
        others = (each for at, each in enumerate(self._items) if at != self._at)
        telling = max((_rows_alike(rows, each) for each in others), default=0)
        self._top = max(min(telling + 1, len(rows)) - self._room, 0)

    def _read_on(self) -> None:
        last = max(len(self._items[self._at]) - self._room, 0)
        self._top = 0 if self._top >= last else min(self._top + self._room, last)


def _rows_alike(one: Sequence[str], other: Sequence[str]) -> int:
    differing = (at for at, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(one), len(other)))


class Menu(Page[int]):
    def __init__(self, title: str, items: Sequence[str], way_out: str = "back") -> None:
        super().__init__()
        self._title, self._items, self._way_out = title, items, way_out
        self._at = 0

    def frame(self) -> Frame:
        rows = [("* " if at == self._at else "  ") + item for at, item in enumerate(self._items)]
        rows = rows[max(self._at + 1 - ROWS, 0) :]
        hint = f"{{a}} ok  {{b}} {self._way_out}"
        return Frame(self._title, tuple(rows[:ROWS]), hint, more=len(rows) > ROWS)

    def moves(self) -> Moves:
        return {
            Switch.UP: lambda: self._move(-1),
            Switch.DOWN: lambda: self._move(1),
            Switch.A: lambda: self.end(self._at),
        }

    def _move(self, items: int) -> None:
        self._at = (self._at + items) % len(self._items)


def notice(title: str, *texts: str) -> Question:
    return Question(title, words.sentences(*texts), "{a} ok")
