"""Runs the key's one loop, in which its interfaces and its screen take turns."""

import select
from collections.abc import Callable, Sequence
from typing import NoReturn, Protocol

from qey.hid.transport import Wait

_LONGEST_SLEEP = 2.0  # for the watchdog, and for Ctrl-C on Windows


class Part(Protocol):
    """Takes turns in the loop, as a USB interface or the screen does."""

    def wait(self) -> Wait:
        """Return what this part needs the loop to wake for."""

    def work(self) -> None:
        """Do what is due, if anything. An interface answers one request, however long it takes."""

    def stand_by(self) -> None:
        """Keep the host waiting while another part works, until the next ``wait``."""


def run(parts: Sequence[Part], alive: Callable[[], None]) -> NoReturn:
    """Let the parts take turns for ever.

    They share one thread, so the device and its store have one user at a time.
    """
    while True:
        alive()
        turn(parts)


def turn(parts: Sequence[Part]) -> None:
    waits = [part.wait() for part in parts]
    readable = [file for wait in waits for file in wait.readable]
    changed = [file for wait in waits for file in wait.changed]
    if seconds := min(_LONGEST_SLEEP, *(wait.seconds for wait in waits)):
        select.select(readable, [], changed, seconds)
    for part in parts:
        for other in parts:
            if other is not part:
                other.stand_by()
        part.work()
