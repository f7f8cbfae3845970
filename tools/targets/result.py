"""Defines a result, which is one measured figure and its limit."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

# Linear growth keeps the time for each passkey the same; quadratic would multiply it by 10 or 100.
LINEAR = 1.5


class Result(NamedTuple):
    name: str
    value: float | None  # None: this machine cannot measure it, and ``detail`` says why
    limit: float | None  # None: for information only
    detail: str

    @property
    def passes(self) -> bool:
        return self.limit is None or (self.value is not None and self.value <= self.limit)

    @property
    def verdict(self) -> str:
        if self.value is None:
            return "not measured"
        if self.limit is None:
            return ""
        return "yes" if self.passes else "NO"


def ratio(
    name: str, times: Sequence[float], against: Sequence[float], limit: float | None
) -> Result:
    seconds, yardstick = statistics.median(times), statistics.median(against)
    detail = f"{seconds * 1000:.3f} ms against {yardstick * 1000:.3f} ms"
    return Result(name, seconds / yardstick, limit, detail)
