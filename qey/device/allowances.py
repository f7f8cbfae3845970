"""Remembers the SSH, age and OpenPGP keys whose last touch still serves, until the unplug."""

from collections.abc import Callable
from typing import NamedTuple

from qey.storage.contents.credential import Found


class Allowance(NamedTuple):
    end: float
    verified: bool  # the PIN was given with the touch


class Allowances:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._by_id: dict[bytes, Allowance] = {}

    def grant(self, found: Found, *, verified: bool) -> None:
        """Let a touch that was just given last for as long as the credential asks.

        Call this only after a real touch, or each use would extend the allowance.
        """
        if seconds := found.credential.touch_lasts:
            self._by_id[found.id] = Allowance(self._clock() + seconds, verified)

    def grant_to(self, name: bytes, seconds: int) -> None:
        """Let a touch that was just given last, for a key that has a name and no credential id."""
        self._by_id[name] = Allowance(self._clock() + seconds, verified=False)

    def covering(self, allow_list: list[bytes] | None) -> Allowance | None:
        """Return the running allowance of a request's key, if the request names exactly one."""
        allowance = self._by_id.get(allow_list[0]) if allow_list and len(allow_list) == 1 else None
        return allowance if allowance and self._clock() < allowance.end else None

    def seconds_left(self) -> float:
        """Return the seconds until every key needs a touch again."""
        return max([0.0, *(each.end - self._clock() for each in self._by_id.values())])

    def clear(self) -> None:
        self._by_id.clear()
