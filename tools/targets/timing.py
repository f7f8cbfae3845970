"""Compares timings on a machine whose speed drifts."""

from collections.abc import Callable, Sequence

from qey.host.terminal import progress


def alternate(label: str, rounds: int, *timed: Callable[[], float]) -> list[Sequence[float]]:
    """Run the functions in turns, and return the times of each.

    A tenth as many rounds come first, uncounted.
    """
    warm_up = 1 + rounds // 10
    times = [[each() for each in timed] for _ in progress(label, warm_up + rounds)]
    return list(zip(*times[warm_up:], strict=True))
