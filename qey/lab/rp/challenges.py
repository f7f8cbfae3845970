"""Keeps the ceremonies that have begun, each until its one answer."""

import time
from collections.abc import Callable
from typing import Generic, TypeVar

from qey.lab.rp.errors import Refused

T = TypeVar("T")

LIFETIME = 300
CAPACITY = 256


class Challenges(Generic[T]):
    """Keeps a limited number of open challenges, each for a limited time.

    When it is full, the oldest challenge gives way.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._open: dict[bytes, tuple[float, T]] = {}  # oldest first

    def add(self, challenge: bytes, ceremony: T) -> None:
        if len(self._open) == CAPACITY:
            del self._open[next(iter(self._open))]
        self._open[challenge] = (self._clock() + LIFETIME, ceremony)

    def take(self, challenge: bytes) -> T:
        """Spend a challenge, whether or not its answer turns out to be right."""
        entry = self._open.pop(challenge, None)
        if entry is None or self._clock() >= entry[0]:
            raise Refused("The challenge is unknown, used or expired; start again.")
        return entry[1]
