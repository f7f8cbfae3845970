"""Comparing timings on a machine whose speed drifts."""

import statistics
from collections.abc import Callable

from qey.host.bench.terminal import progress


def alternate(label: str, rounds: int, *timed: Callable[[], float]) -> list[float]:
    """The median of each, when they take turns. A tenth as many rounds come first, uncounted."""
    warm_up = 1 + rounds // 10
    times = [[each() for each in timed] for _ in progress(label, warm_up + rounds)]
    return [statistics.median(column) for column in zip(*times[warm_up:], strict=True)]
