"""Keeps the one signature counter, which U2F and old ids send and which must never go back."""

import contextlib
import os

from qey.storage.contents.credential import Credential, Origin
from qey.storage.errors import StoreError
from qey.storage.medium.vital import VitalFiles

COUNTER_MAX = 0xFFFF_FFFF
MAX_STEP = 8

# A power-up skips the rest of its block, so the first is small.
_FIRST_BLOCK, _GROWTH, _LARGEST_BLOCK = 64, 8, 4096

# The line on which restores start: one count a second from 2026 on. It begins above what any
# key of version 1 has reached after a few restores, and stops short of the counter's end.
_LINE_ORIGIN = 1_767_225_600
_LINE_START, _LINE_END = 1 << 28, 3 << 30
_MARGIN = 1024
_LEAP = 1 << 25
_AHEAD_OF_A_TWIN = 1 << 20  # less than a leap, since twins may update each other every day
_DAY = 86_400
_MAX_AGE = 10 * 365 * _DAY


class Counter:
    def __init__(self, vital: VitalFiles) -> None:
        self._vital = vital
        self.restart()

    def restart(self) -> None:
        """Go on from the record's ceiling."""
        # No lower than any value given out, and lower than the next.
        self._current = self._reserved = self._vital.record.counter_ceiling
        self._block = _FIRST_BLOCK

    def note_counting_id(self) -> None:
        """Note that a credential sends the counter, so that the owner of a spare can be warned.

        A failed write is no reason to refuse the registration.
        """
        if not self._vital.record.has_counting_ids:
            with contextlib.suppress(StoreError):
                self._vital.save(self._vital.record._replace(has_counting_ids=True))

    def for_signature(self, credential: Credential) -> int:
        if credential.origin is Origin.CTAP2:
            return 0
        return _require_fit(self.next() + credential.counter_offset())

    def next(self) -> int:
        """Return a value above all before it.

        A random step hides how often other sites are used.
        """
        count = _require_fit(self._current + 1 + os.urandom(1)[0] % MAX_STEP)
        if count > self._reserved:
            ceiling = min(self._current + self._block, COUNTER_MAX)
            self._vital.save(self._vital.record._replace(counter_ceiling=ceiling))
            self._reserved = ceiling  # only now do both files hold it
            self._block = min(self._block * _GROWTH, _LARGEST_BLOCK)
        self._current = count
        return count


def _require_fit(count: int) -> int:
    if count > COUNTER_MAX:
        raise StoreError("The signature counter is used up.")
    return count


def after_reset(ceiling: int) -> int:
    """Return the ceiling that a reset leaves: the same, or 0 if the counter is half used up.

    No credential is left to mind that it has gone back.
    """
    return ceiling if ceiling < COUNTER_MAX // 2 else 0


def _line(now: int) -> int:
    """Return the value at which a restore normally starts at this Unix time."""
    return min(_LINE_START + max(now - _LINE_ORIGIN, 0), _LINE_END)


def _leaps(ceiling: int, created: int, now: int) -> bool:
    """Tell whether a restore must leave the line, as a clock is wrong or the key has outrun it."""
    return ceiling > _line(now) + _DAY or created > now + _DAY


def clock_looks_wrong(ceiling: int, created: int, now: int) -> bool:
    return _leaps(ceiling, created, now) or not _LINE_ORIGIN <= now <= created + _MAX_AGE


def after_update(ceiling: int, now: int) -> int:
    """Return a spare's least counter, given its twin's ceiling. It never stops an update."""
    is_ahead = ceiling > _line(now) + _DAY
    start = max(_line(now), ceiling + (_AHEAD_OF_A_TWIN if is_ahead else _MARGIN))
    return min(start, COUNTER_MAX)


def after_restore(ceiling: int, created: int, now: int) -> int:
    """Return the counter of a key that is restored ``now`` from a backup of this ceiling and date.

    No backup knows how far its key has counted since, or any other restore of it. But ordinary use
    is slower than the line, so a restore that starts on it starts above them all.
    """
    age = min(max(now - created, 0), _MAX_AGE)
    start = max(_line(now), ceiling + (_LEAP + age if _leaps(ceiling, created, now) else _MARGIN))
    if start > COUNTER_MAX - _LEAP:
        raise StoreError("The backup's signature counter is too high to be moved ahead.")
    return start
