"""Qey's round trips against the bare responder's."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from qey.crypto import engines
from qey.host.bench.chart import Panel
from qey.host.bench.published import REGISTRATION, SIGN_IN
from tools.targets import responder
from tools.targets.client import Client, registration, sign_in
from tools.targets.launch import launch, launch_key
from tools.targets.result import Result, ratio
from tools.targets.timing import alternate

_LIMITS = {"ES256": 2.0, "ML-DSA-44": 1.3, "ML-DSA-65": 1.3}


class RoundTrip(NamedTuple):
    engine: str
    case: str
    result: Result


def measure(directory: Path, rounds: int) -> Iterator[RoundTrip]:
    for engine in (each.name for each in engines.available()):
        with launch_key(directory / engine, engine) as key, Client(key.port) as qey:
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
                    yield RoundTrip(engine, case, ratio(name, ours, bare, held_to))


def _race(name: str, qey: Client, algorithm: str, request: bytes, rounds: int) -> list[float]:
    sample = qey.ask(request)
    shape = [algorithm, str(sample.request_reports), str(sample.reply_reports)]
    with (
        launch(sys.executable, responder.__file__, *shape) as yardstick,
        Client(yardstick.port, allocate_channel=False) as bare,
    ):
        return alternate(
            name, rounds, lambda: qey.ask(request).seconds, lambda: bare.ask(request).seconds
        )


def panel(round_trips: list[RoundTrip]) -> Panel:
    series: dict[str, dict[str, float]] = {}
    for engine, case, result in round_trips:
        for name, value in {"Limit on cryptography": result.limit, engine: result.value}.items():
            if value is not None:
                series.setdefault(name, {})[case] = value
    return Panel("", "median round trip, as a multiple of the bare responder's", series)
