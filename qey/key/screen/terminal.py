"""Draws the emulator's screen on a terminal, or as lines of text on pipes."""

import contextlib
import os
import queue
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator

from qey.key.screen.flow import Event, Press, Typed
from qey.key.screen.pages import Switch
from qey.key.screen.words import COLUMNS, ROWS, Frame

_STDIN, _STDOUT = 0, 1
_MAX_LINE = 1024
_LINES = {switch.value: switch for switch in Switch}
_KEYS = {
    **dict.fromkeys(("\x1b[A", "\x1bOA", "\xe0H"), Switch.UP),
    **dict.fromkeys(("\x1b[B", "\x1bOB", "\xe0P"), Switch.DOWN),
    **dict.fromkeys(("\x1b[C", "\x1bOC", "\xe0M"), Switch.RIGHT),
    **dict.fromkeys(("\x1b[D", "\x1bOD", "\xe0K"), Switch.LEFT),
    " ": Switch.PRESS,
    "a": Switch.A,
    "b": Switch.B,
}
_ONE_KEY = re.compile(r"\x1b[\[O][\d;]*.|\xe0.|.", re.DOTALL)
_LEGEND = "Arrows and space: the joystick. a, b: the buttons."


class Terminal:
    """Acts as a ``Panel`` on standard output.

    Standard error is the log, where no site may appear.
    """

    buttons = "A", "B"
    is_instant = True

    def __init__(self) -> None:
        self.events: queue.SimpleQueue[Event] = queue.SimpleQueue()
        self._undo = contextlib.ExitStack()
        self._drawing = os.isatty(_STDIN) and os.isatty(_STDOUT)
        self._rows_drawn = 0
        read: Callable[[], None] = self._read_lines
        if os.isatty(_STDIN):
            self._undo.enter_context(_without_echo())
            read = self._read_keys
        threading.Thread(target=read, name="terminal", daemon=True).start()

    def draw(self, frame: Frame) -> None:
        if self._drawing:
            rows = [*_picture(frame), _LEGEND]
            text = f"\x1b[{self._rows_drawn}A\x1b[J" if self._rows_drawn else ""
            self._rows_drawn = len(rows)
        else:
            body = frame.discreet or frame.body
            rows, text = [frame.title or "(dark)", *filter(None, (*body, frame.hint)), ""], ""
        with open(_STDOUT, "w", encoding="utf-8", closefd=False) as output:
            output.write(text + "".join(f"{row}\n" for row in rows))

    def close(self) -> None:
        self._undo.close()

    def _read_keys(self) -> None:
        with contextlib.suppress(OSError):
            while keys := _next_keys():
                for switch in filter(None, map(_KEYS.get, _ONE_KEY.findall(keys))):
                    self.events.put(Press(switch, time.monotonic(), whole=True))

    def _read_lines(self) -> None:
        with contextlib.suppress(OSError), open(_STDIN, "rb", 0, closefd=False) as source:
            while raw := source.readline(_MAX_LINE):
                line, now = raw.decode("utf-8-sig", "replace").rstrip("\r\n"), time.monotonic()
                while len(raw) == _MAX_LINE and not raw.endswith(b"\n"):
                    line, raw = "too long", source.readline(_MAX_LINE)
                word, _, text = line.lstrip().partition(" ")
                if word.lower() == "type" and "\ufffd" not in text:
                    self.events.put(Typed(text, now))
                elif switch := _LINES.get(line.strip().lower()):
                    self.events.put(Press(switch, now, whole=True))
                elif line.strip():  # which is not repeated, since it may be a PIN
                    inputs = ", ".join(_LINES)
                    print(f"An input is {inputs} or type TEXT, in UTF-8.", file=sys.stderr)


def _picture(frame: Frame) -> list[str]:
    def bar(text: str) -> str:
        return f"\x1b[7m{text:{COLUMNS}}\x1b[0m" if frame.title else " " * COLUMNS

    body = [f"{row:{COLUMNS}}" for row in (*frame.body, *[""] * ROWS)[:ROWS]]
    edge = f"+{'-' * COLUMNS}+"
    return [edge, *(f"|{row}|" for row in (bar(frame.title), *body, bar(frame.hint))), edge]


if sys.platform == "win32":
    import msvcrt

    _without_echo = contextlib.nullcontext

    def _next_keys() -> str:
        key = msvcrt.getwch()
        return key + msvcrt.getwch() if key == "\xe0" else key

else:
    import termios
    import tty

    @contextlib.contextmanager
    def _without_echo() -> Iterator[None]:
        usual = termios.tcgetattr(_STDIN)
        tty.setcbreak(_STDIN)
        try:
            yield
        finally:
            termios.tcsetattr(_STDIN, termios.TCSAFLUSH, usual)

    def _next_keys() -> str:
        return os.read(_STDIN, 64).decode("ascii", "replace")
