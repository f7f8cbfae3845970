"""A key with a screen and its owner: in this process with a clock that jumps, or emulated."""

import contextlib
import queue
import re
import threading
import time

from qey.host.client.emulator import Emulator
from qey.key.board.base import Board
from qey.key.screen import home
from qey.key.screen.caller import ScreenCaller
from qey.key.screen.flow import GUARD, Press, Release, Typed
from qey.key.screen.pages import Switch
from qey.key.screen.screen import Screen
from qey.key.screen.words import COLUMNS, ROWS
from qey.shared.recovery_code import ALPHABET
from tests.support.rig import PIN, CoreRig

PATIENCE = 120
READING = GUARD + 0.05


class Glass:
    """A panel that keeps the text of each frame."""

    buttons, is_instant = ("#5", "#6"), False

    def __init__(self):
        self.events = queue.SimpleQueue()
        self.frames = []
        self.broken = False

    def draw(self, frame):
        if self.broken:
            raise OSError
        rows = [frame.title, *frame.body, frame.hint]
        assert len(frame.body) <= ROWS, rows
        assert all(len(row) <= COLUMNS and row.isprintable() for row in rows), rows
        self.frames.append("\n".join(rows).strip())


class Hand:
    """The host and the owner of a key in this process. Each input is made once the page is read.

    One is a switch, "hold", "type TEXT", or a function that is called and may return one of those.
    """

    channel = b"\0\0\0\1"

    def __init__(self, core):
        self.core = core
        self.glass = Glass()
        self.screen = Screen(self.glass, lambda: core.now)
        self.cancelled = False
        self.inputs = []

    def begin_waiting(self):
        pass

    def end_waiting(self, *, answered):
        pass

    def pause(self):
        self.core.now += READING
        if self.inputs:
            self.make(self.inputs.pop(0))
        return self.cancelled

    def make(self, what):
        what = what() if callable(what) else what
        if not isinstance(what, str):
            return
        word, _, text = what.partition(" ")
        if word == "type":
            self.glass.events.put(Typed(text, self.core.now))
        elif word == "hold":
            self.glass.events.put(Press(Switch.A, self.core.now))
        else:
            self.glass.events.put(Press(Switch(word), self.core.now))
            self.glass.events.put(Release(Switch(word)))


class ScreenRig(CoreRig):
    def __init__(self, *arguments, **more):
        super().__init__(*arguments, **more)
        self.button, self.person = self.person, Hand(self)
        self.frames = self.person.glass.frames

    def will(self, *inputs):
        self.frames.clear()
        self.person.inputs[:] = inputs
        return self

    @contextlib.contextmanager
    def without_screen(self):
        hand, self.person = self.person, self.button
        yield self
        self.person = hand

    def caller(self):
        if not isinstance(self.person, Hand):
            return self.person
        caller = ScreenCaller(self.person.screen, Board(), self.core, 30, self.person)
        caller._pause = self.person.pause
        return caller

    def alone(self, *inputs, mode_is_set=False):
        """Plug-in, and these inputs on the key's own pages. Return the last frame."""
        hand = self.will(*inputs).person
        hand.screen = Screen(hand.glass, lambda: self.now)
        own = home.activities(hand.screen, self.core, self.core.condition, mode_is_set=mode_is_set)
        own.work()
        while hand.inputs:
            hand.pause()
            own.work()
        return self.frames[-1]

    def pick(self, label):
        """Inputs that move a menu to this item, and choose it."""

        moves = iter(range(10))

        def step():
            if f"* {label}" in self.frames[-1]:
                return "a"
            assert next(moves) < 9, self.frames[-1]
            self.person.inputs.insert(0, step)
            return "down"

        return step


def code_presses(code):
    pickers = ["up", "down", "left", "right", "press", "a"]
    places = (divmod(ALPHABET.index(each), 6) for each in str(code).replace(" ", ""))
    return [pickers[each] for place in places for each in place]


class ScreenEmulator(Emulator):
    """``--screen terminal`` on pipes. ``owner`` gives the input for a screen's text, or None."""

    def __init__(self, state, *flags):
        super().__init__(state, *map(str, flags), "--screen", "terminal")
        self.screens = []
        self.owner = willing
        self._reader = None

    def plug_in(self):
        super().plug_in()
        self._reader = threading.Thread(target=self._read, args=[self.process], daemon=True)
        self._reader.start()

    def unplug(self):
        if self.process and self._reader:
            self.process.kill()
            self._reader.join()
        super().unplug()

    def send(self, line):
        self.process.stdin.write(f"{line}\n".encode())

    def wait_for(self, text):
        deadline = time.monotonic() + PATIENCE
        while not (self.screens and text in self.screens[-1]):
            assert time.monotonic() < deadline, self.screens
            time.sleep(0.01)
        return self.screens[-1]

    def _read(self, process):
        rows = []
        with contextlib.suppress(OSError):
            for row in process.stdout:
                rows.append(row.decode().rstrip("\r\n"))
                if not rows[-1]:
                    self.screens.append("\n".join(rows).strip())
                    rows = []
                    if answer := self.owner(self.screens[-1]):
                        time.sleep(READING)
                        self.send(answer)


def willing(text, pin=PIN):
    """An owner who approves every request, and enters the PIN for one, but not at plug-in."""
    if "<computer" in text or text.startswith("New PIN"):
        return f"type {pin}"
    return "a" if re.search("A yes|A more|Hold A", text) else None
