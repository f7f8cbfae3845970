"""``qey bench paper``: the Qey paper's table, measured on this machine."""

import argparse
import statistics
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from qey.crypto import engines
from qey.host.bench import published, scratch
from qey.host.bench.chart import Panel
from qey.host.bench.published import REGISTRATION, SIGN_IN
from qey.host.bench.report import Report, positive, set_benchmark
from qey.host.bench.site import Site, visit
from qey.host.bench.terminal import Cell, progress, table
from qey.host.emulator import Emulator

_OPERATIONS = (SIGN_IN, REGISTRATION)


class Row(NamedTuple):
    engine: str
    algorithm: str
    operation: str
    samples: int
    mean_ms: float
    paper_ms: float


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--count", type=positive, default=30, metavar="N", help="runs for each mean (30)"
    )
    parser.add_argument(
        "--directory", type=Path, metavar="DIR", help="where to make the throwaway store"
    )
    set_benchmark(parser, _measure)


def _measure(args: argparse.Namespace) -> Report:
    rows: list[Row] = []
    with scratch.directory(args.directory) as directory:
        for engine in engines.available():
            key = Emulator(directory / engine.name, "--engine", engine.name)
            with key, visit(key.port) as site:
                for algorithm in published.MEAN_MS:
                    rows += _measure_algorithm(site, engine.name, algorithm, args.count)

    panels = [Panel(each.capitalize(), "mean, ms", _means(each, rows)) for each in _OPERATIONS]
    lines: list[list[Cell]] = [
        [operation, source, *means.values()]
        for operation in _OPERATIONS
        for source, means in _means(operation, rows).items()
    ]
    return Report(
        "The paper's table",
        [row._asdict() for row in rows],
        [table(["Operation", "Engine", *published.MEAN_MS], lines), _notes(args.count, directory)],
        panels,
    )


def _measure_algorithm(site: Site, engine: str, algorithm: str, count: int) -> Iterator[Row]:
    def register_and_sign_in() -> dict[str, float]:
        credential, registration = site.register(algorithm, discoverable=True)
        return {REGISTRATION: registration.ms, SIGN_IN: site.sign_in(credential, touch=True).ms}

    register_and_sign_in()  # not counted: a new store makes its secret and reserves its counter
    runs = [register_and_sign_in() for _ in progress(f"{algorithm} on {engine}", count)]
    for operation, paper_ms in published.MEAN_MS[algorithm].items():
        mean = statistics.fmean(run[operation] for run in runs)
        yield Row(engine, algorithm, operation, count, mean, paper_ms)


def _means(operation: str, rows: Sequence[Row]) -> Mapping[str, Mapping[str, float]]:
    """By engine and then by algorithm, with the paper's last."""
    means: dict[str, dict[str, float]] = {}
    for row in rows:
        if row.operation == operation:
            means.setdefault(row.engine, {})[row.algorithm] = row.mean_ms
    paper = {algorithm: times[operation] for algorithm, times in published.MEAN_MS.items()}
    return means | {published.LABEL: paper}


def _notes(count: int, directory: Path) -> str:
    notes = [
        f"Means of {count}, in ms, over loopback UDP, with discoverable credentials and no touch.",
        f"The throwaway store was in {directory.parent}, and has been removed.",
        published.NOTE,
    ]
    if not scratch.is_durable(directory):
        notes.append("The store was in memory or on an overlay, so its writes are not a card's.")
    return "\n".join(notes)
