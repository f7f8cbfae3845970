"""Defines the pages on which a PIN or a recovery code is entered with the joystick."""

import string
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

from qey.device.owner import Declined
from qey.errors import QeyError
from qey.key.screen.pages import PATIENCE, PATIENCE_FOR_PAPER, Moves, Page, Switch
from qey.key.screen.words import COLUMNS, Frame, sentences
from qey.shared import recovery_code
from qey.shared.limits import MAX_PIN_SIZE
from qey.shared.recovery_code import RecoveryCode

_IN_A_ROW = 3 * recovery_code.GROUP


class PinEntry(Page[str]):
    """Takes a PIN from the joystick.

    Up and down turn a wheel, and right takes its character, or the first if it is unturned.

    So a digit costs three and a half presses. ``objection`` says why an entry will not do.
    """

    is_entry = True

    _WHEELS: ClassVar = (
        string.digits,
        string.ascii_lowercase,
        string.ascii_uppercase,
        " " + string.punctuation,
    )
    _NEXT_WHEEL: ClassVar = ("a-z", "A-Z", "signs", "0-9")

    def __init__(
        self,
        title: str,
        above: Sequence[str],
        note: str,
        objection: Callable[[str], str | None],
        *,
        computer: bool,
    ) -> None:
        super().__init__()
        self._title, self._above, self._note = title, above, note
        self._objection, self._computer = objection, computer
        self._text = ""
        self._wheel = 0
        self._turned: int | None = None

    def frame(self) -> Frame:
        stars = "*" * len(self._text) if len(self._text) < COLUMNS - 3 else f"{len(self._text)} x *"
        shown, hidden = ("_", "_") if self._turned is None else (self._character(), "?")
        push = f" push: {self._NEXT_WHEEL[self._wheel]}"

        def body(character: str) -> tuple[str, ...]:
            entry = f"{stars}[{character}]"
            room = COLUMNS - len(entry)
            return (*self._above, entry + push.rjust(room) * (room >= len(push)), self._note)

        left = "<computer" if self._leaves() else "<delete"
        return Frame(self._title, body(shown), f"{{a}} ok {{b}} no {left}", body(hidden))

    def moves(self) -> Moves:
        return {
            Switch.UP: lambda: self._turn(1),
            Switch.DOWN: lambda: self._turn(-1),
            Switch.RIGHT: self._take,
            Switch.LEFT: self._back,
            Switch.PRESS: self._next_wheel,
            Switch.A: self._confirm,
        }

    def type(self, text: str) -> None:
        self._text, self._turned = text, None
        self._confirm()

    def press(self, switch: Switch) -> None:
        self.patience = PATIENCE
        super().press(switch)

    @property
    def half_entered(self) -> bool:
        return bool(self._text) or self._turned is not None

    def takes_over(self, interrupted: Page[Any]) -> bool:
        if not isinstance(interrupted, PinEntry) or interrupted.outcome is not None:
            return False
        if (interrupted._title, interrupted._above) != (self._title, self._above):
            return False
        self._text, self._wheel = interrupted._text, interrupted._wheel
        self._turned, self.patience = interrupted._turned, PATIENCE
        return True

    def covered(self) -> None:
        self._text, self._wheel, self._turned = "", 0, None

    def _character(self) -> str:
        wheel = self._WHEELS[self._wheel]
        return wheel[(self._turned or 0) % len(wheel)]

    def _turn(self, steps: int) -> None:
        self._turned = (self._turned or 0) + steps

    def _next_wheel(self) -> None:
        self._wheel, self._turned = (self._wheel + 1) % len(self._WHEELS), 0

    def _take(self) -> None:
        self._text, self._turned = (self._text + self._character())[:MAX_PIN_SIZE], None

    def _leaves(self) -> bool:
        return self._computer and not self._text and self._turned is None

    def _back(self) -> None:
        if self._leaves():
            self.end(Declined.ON_THE_COMPUTER)
        elif self._turned is None:
            self._text = self._text[:-1]
        self._turned = None

    def _confirm(self) -> None:
        """End the entry, unless there is an objection to it.

        The character that the wheel shows is included, so that none is lost for want of a press.
        """
        pin = self._text if self._turned is None else self._text + self._character()
        if objection := self._objection(pin):
            self._note = objection
        else:
            self.end(pin)


class RecoveryCodeEntry(Page[RecoveryCode]):
    """Takes a recovery code from the joystick.

    Two presses give a character: the first picks its group of six, and the second picks it.

    That takes every switch but B, which steps back. After a slip the whole code is shown, and one
    place is entered again.
    """

    is_entry, repeats = True, False

    _PICKERS: ClassVar = (Switch.UP, Switch.DOWN, Switch.LEFT, Switch.RIGHT, Switch.PRESS, Switch.A)
    _GROUPS: ClassVar = tuple(
        recovery_code.ALPHABET[at : at + 6] for at in range(0, len(recovery_code.ALPHABET), 6)
    )

    def __init__(
        self, title: str, accepts: Callable[[RecoveryCode], bool], *, computer: bool
    ) -> None:
        super().__init__(PATIENCE_FOR_PAPER)
        self._title, self._accepts, self._computer = title, accepts, computer
        self._places: list[str] = []
        self._at = 0
        self._choices: Sequence[str] = ()  # none, while it shows its introduction or the whole code
        self._objection = ""

    @property
    def half_entered(self) -> bool:
        return bool(self._choices or self._places)

    def frame(self) -> Frame:
        if self._choices:
            return self._picking()
        if not self._places:
            how = "Each character takes two presses: first its group, then itself."
            hint = "{a} go {b} no" + " <computer" * self._computer
            return Frame(self._title, tuple(sentences(self._objection or how)), hint)
        places = [f"[{c}]" if at == self._at else c for at, c in enumerate(self._places)]
        return Frame(
            self._title, (*recovery_code_rows(places), self._objection), "< > move  {a} mend"
        )

    def _picking(self) -> Frame:
        up, down, left, right, push, a = (*self._choices, *[""] * 6)[:6]
        group, done = divmod(self._at, recovery_code.GROUP)
        so_far = "".join(self._places[self._at - done : self._at]).ljust(recovery_code.GROUP, "_")
        rows = (
            f"Part {group + 1} of {recovery_code.LENGTH // recovery_code.GROUP}: {so_far}",
            f"up   {up:6} < {left}" if left else f"up   {up}",
            f"down {down:6} > {right}" if right else f"down {down}",
            f"push {push}" if push else "",
        )
        return Frame(self._title, rows, (f"{{a}}   {a:6} " if a else " " * 11) + "{b} back")

    def moves(self) -> Moves:
        if self._choices:
            picks = zip(self._PICKERS, self._choices, strict=False)
            return {each: partial(self._pick, it) for each, it in picks} | {Switch.B: self._back}
        moves = {Switch.A: self._begin}
        if self._places:
            moves |= {Switch.LEFT: lambda: self._move(-1), Switch.RIGHT: lambda: self._move(1)}
            moves |= {
                Switch.UP: lambda: self._move(-_IN_A_ROW),
                Switch.DOWN: lambda: self._move(_IN_A_ROW),
            }
        elif self._computer:
            moves[Switch.LEFT] = lambda: self.end(Declined.ON_THE_COMPUTER)
        return moves

    def type(self, text: str) -> None:
        self._choices = ()
        if len(self._places) < recovery_code.LENGTH:
            self._places, self._at = [], 0
        try:
            entered = RecoveryCode.parse(text)
        except QeyError:
            self._objection = "A slip: check paper"
            return
        if self._accepts(entered):
            self.end(entered)
        else:
            self._objection = "That is another code"

    def _begin(self) -> None:
        self._choices = self._GROUPS

    def _pick(self, choice: str) -> None:
        if self._choices is self._GROUPS:
            self._choices = choice
            return
        self._places[self._at : self._at + 1] = choice
        if len(self._places) == recovery_code.LENGTH:
            self.type("".join(self._places))
        else:
            self._at, self._choices = len(self._places), self._GROUPS

    def _back(self) -> None:
        if self._choices is not self._GROUPS:
            self._choices = self._GROUPS
        elif 0 < len(self._places) < recovery_code.LENGTH:
            self._places.pop()
            self._at = len(self._places)
        else:
            self._choices = ()

    def _move(self, places: int) -> None:
        self._at = (self._at + places) % len(self._places)


def recovery_code_rows(places: Sequence[str]) -> list[str]:
    groups = [
        "".join(places[at : at + recovery_code.GROUP])
        for at in range(0, recovery_code.LENGTH, recovery_code.GROUP)
    ]
    return [" ".join(groups[at : at + 3]) for at in range(0, len(groups), 3)]
