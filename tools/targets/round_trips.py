"""Compares Qey's round trips with the bare responder's."""

import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from qey.crypto import engines
from qey.lab.bench.chart import Chart, Panel, Point
from qey.lab.bench.published import REGISTRATION, SIGN_IN
from qey.lab.bench.spread import percentile
from tools.targets import responder
from tools.targets.client import Answer, Client, registration, sign_in
from tools.targets.launch import emulator, launch
from tools.targets.result import Result, ratio
from tools.targets.timing import alternate

# Guards against a real slowdown, and so well outside the noise.
_LIMITS = {"ES256": 3.0, "ML-DSA-44": 2.0, "ML-DSA-65": 2.0}
_SAMPLED_REPLIES = 51


class RoundTrip(NamedTuple):
    engine: str
    case: str
    result: Result
    point: Point


def measure(directory: Path, rounds: int) -> Iterator[RoundTrip]:
    for engine in (each.name for each in engines.available()):
        with emulator(directory / engine, engine=engine) as key, Client(key.port) as qey:
            for algorithm, limit in _LIMITS.items():
                register = registration(algorithm)
                requests = {
                    SIGN_IN: sign_in(qey.ask(register).credential_id()),
                    REGISTRATION: register,
                }
                for operation, request in requests.items():
                    case = f"{algorithm} {operation}"
                    name = f"{case} on {engine} / bare responder"
                    ours, bare = _race(name, qey, algorithm, request, rounds)
                    held_to = limit if engine == "cryptography" else None
                    yield RoundTrip(
                        engine, case, ratio(name, ours, bare, held_to), _point(ours, bare)
                    )


def _race(
    name: str, qey: Client, algorithm: str, request: bytes, rounds: int
) -> list[Sequence[float]]:
    shape = [algorithm, *map(str, usual_reports(lambda: qey.ask(request)))]
    with (
        launch(sys.executable, responder.__file__, *shape) as yardstick,
        Client(yardstick.port, allocate_channel=False) as bare,
    ):
        return alternate(
            name, rounds, lambda: qey.ask(request).seconds, lambda: bare.ask(request).seconds
        )


def usual_reports(ask: Callable[[], Answer]) -> tuple[int, int]:
    """Count the reports that a request and its reply usually take.

    A long ECDSA signature may add one to the reply.
    """
    answers = [ask() for _ in range(_SAMPLED_REPLIES)]
    return statistics.mode((each.request_reports, each.reply_reports) for each in answers)


def _point(ours: Sequence[float], bare: Sequence[float]) -> Point:
    unit = statistics.median(bare)
    quartiles = percentile(ours, 25) / unit, percentile(ours, 75) / unit
    return Point(statistics.median(ours) / unit, quartiles)


def chart(round_trips: Sequence[RoundTrip]) -> Chart:
    measured: dict[str, dict[str, Point]] = {}
    for trip in round_trips:
        measured.setdefault(trip.engine, {})[trip.case] = trip.point
    limits = {trip.case: Point(trip.result.limit) for trip in round_trips if trip.result.limit}
    unit = "round trip, as a multiple of the bare responder's median"
    return Chart(
        "Qey against a bare responder",
        [Panel("", unit, measured, {"Limit on cryptography": limits})],
        "Points are medians, and bars run from the 25th to the 75th percentile.",
    )
