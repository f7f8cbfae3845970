"""Lets the Enter key stand in for the button."""

import contextlib
import os
import sys
import threading
import time

from qey.key.board.base import Board, Prompt, Stake

_WARNINGS = {
    Stake.ERASES: " That ERASES the key, or a part of it.",
    Stake.FILLS: " That gives the key a RECOVERY CODE from the computer.",
}


class TerminalBoard(Board):
    """Asks for a touch on the terminal, and takes Enter for one.

    Input is read all the time, so an Enter from before a prompt approves nothing.
    """

    def __init__(self) -> None:
        self._prompt: Prompt | None = None
        threading.Thread(target=self._read, name="terminal", daemon=True).start()

    def ready(self) -> None:
        self._prompt = None

    def ask(self, prompt: Prompt) -> None:
        self._prompt = prompt
        warning = _WARNINGS.get(prompt.stake, "")
        print(f"Touch needed: press Enter.{warning}", file=sys.stderr, flush=True)

    def wink(self) -> None:
        print("Wink.", file=sys.stderr, flush=True)

    def _read(self) -> None:
        with contextlib.suppress(OSError):
            while typed := os.read(0, 4096):
                prompt = self._prompt
                if b"\n" in typed and prompt and time.monotonic() < prompt.deadline:
                    prompt.touched = True
