"""A backup or a restore under way. Unlike "get next" state, it outlasts other commands."""

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class _Kept(NamedTuple):
    state: object
    channel: object
    deadline: float


class Transfers:
    """One of each type. So a step that anyone may take never displaces one that took a touch."""

    def __init__(self, clock: Callable[[], float], patience: float) -> None:
        self._clock = clock
        self._patience = patience
        self._kept: dict[type, _Kept] = {}

    def keep(self, state: object, channel: object) -> None:
        self._kept[type(state)] = _Kept(state, channel, self._clock() + self._patience)

    def take(self, kind: type[T], channel: object) -> T | None:
        """It ends unless it is kept again. Another channel gets nothing, and ends nothing."""
        self.expire()
        kept = self._kept.get(kind)
        if kept is None or kept.channel != channel or not isinstance(kept.state, kind):
            return None
        del self._kept[kind]
        return kept.state

    @contextlib.contextmanager
    def held_up(self) -> Iterator[None]:
        """The time for which a request has the key does not count against those that wait."""
        waiting, start = dict(self._kept), self._clock()
        try:
            yield
        finally:
            for kind, kept in waiting.items():
                if self._kept.get(kind) is kept:
                    deadline = kept.deadline + self._clock() - start
                    self._kept[kind] = kept._replace(deadline=deadline)

    def expire(self) -> None:
        if self._kept:
            now = self._clock()
            self._kept = {kind: kept for kind, kept in self._kept.items() if now <= kept.deadline}
