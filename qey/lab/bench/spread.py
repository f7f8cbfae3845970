"""Computes the middle and the spread of a series of times."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple, Self


class Spread(NamedTuple):
    """Summarises a series of times. Its names are members of the JSON and the CSV."""

    samples: int
    mean_ms: float
    stdev_ms: float | None  # one sample has none
    p5_ms: float
    median_ms: float
    p95_ms: float

    @classmethod
    def of(cls, times: Sequence[float]) -> Self:
        return cls(
            samples=len(times),
            mean_ms=statistics.fmean(times),
            stdev_ms=statistics.stdev(times) if len(times) > 1 else None,
            p5_ms=percentile(times, 5),
            median_ms=statistics.median(times),
            p95_ms=percentile(times, 95),
        )


def percentile(values: Sequence[float], per_cent: int) -> float:
    """Return a percentile by nearest rank, so that it is always a value that was measured."""
    return sorted(values)[math.ceil(per_cent * len(values) / 100) - 1]
