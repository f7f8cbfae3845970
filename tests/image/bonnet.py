"""The owner at the bonnet, who reads its pixels and works its switches on the emulated pins."""

import contextlib
import functools
import re
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from qey.key.screen import drawing
from qey.key.screen.words import COLUMNS, ROWS, Frame
from tests.image import programs
from tests.support.screen import code_presses

SWITCHES = {"up": 17, "down": 22, "left": 27, "right": 23, "press": 4, "a": 5, "b": 6}
_TOPS, _CELL_HEIGHT, _CELL_WIDTH = (1, 12, 22, 32, 42, 54), 10, 6


def _cells(memory):
    """For each row of text, the pixels of each place."""
    columns = [int.from_bytes(memory[x::128], "little") for x in range(1, 127)]
    for top in _TOPS:
        strokes = [column >> top & (1 << _CELL_HEIGHT) - 1 for column in columns]
        yield [tuple(strokes[at * _CELL_WIDTH :][:_CELL_WIDTH]) for at in range(COLUMNS)]


@functools.cache
def _shapes():
    """The character that each cell's pixels stand for, as the key's own font draws them."""
    shapes = {}
    with mock.patch.object(drawing, "FONT", programs.root() / drawing.FONT.relative_to("/")):
        for character in map(chr, range(32, 127)):
            for row in _cells(drawing.pixels(Frame(character, (character,) * ROWS, character))):
                shapes.setdefault(row[0], character)
    return shapes


@functools.cache
def _read(memory):
    rows = _cells(memory) if memory else []
    return "\n".join("".join(_shapes()[cell] for cell in row).rstrip() for row in rows)


class Owner:
    def __init__(self, pi):
        self._pi = pi
        pi.touches = False
        for pin in SWITCHES.values():
            pi.switch(pin, down=False)

    def text(self):
        return _read(self._pi.display.picture())

    def see(self, pattern):
        """Wait for a page, and then for the moment from which a press counts."""
        found = self._pi.wait_for(lambda: re.search(pattern, self.text()), self.text)
        time.sleep(0.8)
        return found

    def press(self, name):
        """Until the picture changes. A busy machine can miss a press, so it is made again."""
        before, start = self.text(), time.monotonic()
        # A may have to be held. The joystick is let go before it would repeat.
        hold, wait = (60, 0) if name in ("a", "b") else (0.3, 4)
        while self.text() == before:
            self._pi.switch(SWITCHES[name], down=True)
            self._await_change(before, hold)
            self._pi.switch(SWITCHES[name], down=False)
            held = time.monotonic() - start
            time.sleep(0.08)
            self._await_change(before, wait)
        if wait and held > 0.39:  # it may have counted more than once
            while self._await_change(self.text(), 2):
                pass

    def _await_change(self, before, seconds):
        deadline = time.monotonic() + seconds
        while self.text() == before and time.monotonic() < deadline:
            assert self._pi.on
            time.sleep(0.02)
        return self.text() != before

    def answer(self, pattern, name="a"):
        self.see(pattern)
        self.press(name)

    def choose(self, title, item):
        self.see(title)
        while not re.search(item, self.text()):
            self.press("down")
        self.press("a")

    def enter_pin(self, title, digits):
        self.see(title)
        for digit in digits:
            self._turn_to(digit, "0123456789")
            self.press("right")
        self.press("a")

    def enter_code(self, title, code):
        self.see(title)
        for name in ("a", *code_presses(code)):
            self.press(name)

    def _turn_to(self, character, wheel):
        def steps():
            shown = re.search(r"\[(.)\]", self.text())[1]
            return (wheel.index(character) - max(wheel.find(shown), 0)) % len(wheel)

        while ahead := steps():
            self.press("down" if ahead > len(wheel) // 2 else "up")

    @contextlib.contextmanager
    def during(self, request):
        """The computer makes ``request`` while the owner acts. Gives its future."""
        with ThreadPoolExecutor() as computer:
            try:
                yield computer.submit(request)
            except BaseException:
                self._pi.unplug()
                raise
