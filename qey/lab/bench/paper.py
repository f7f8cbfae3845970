"""``qey bench paper`` measures the Qey paper's table on this machine."""

import argparse
import contextlib
import itertools
import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from qey.crypto import engines
from qey.host.client.emulator import Emulator
from qey.host.terminal import Cell, markdown_table, progress
from qey.lab.bench import published, scratch
from qey.lab.bench.chart import Chart, Panel, Point
from qey.lab.bench.published import OPERATIONS, REGISTRATION, SIGN_IN
from qey.lab.bench.report import Report, Row, Timings, machine, point, positive, set_benchmark
from qey.lab.bench.site import Site, visit
from qey.lab.bench.spread import Spread

_CASE = "operation", "engine", "algorithm"
_TOO_CLOSE = (
    "The noise is larger than these differences, so do not rank by them.\n"
    "Close other programs, or raise --count."
)
_LIKENESS = (
    "The nearest to like for like is liboqs on a Pi Zero 2 W, and even that includes\n"
    "a client's handling of each report."
)


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--count", type=positive, default=30, metavar="N", help="runs for each mean (30)"
    )
    parser.add_argument(
        "--directory", type=Path, metavar="DIR", help="where to make the throwaway store"
    )
    set_benchmark(parser, _measure)


def _measure(args: argparse.Namespace) -> Report:
    available = engines.available()
    with scratch.directory(args.directory) as directory, contextlib.ExitStack() as running:
        sites = {}
        for engine in available:
            key = running.enter_context(Emulator(directory / engine.name, "--engine", engine.name))
            sites[engine.name] = running.enter_context(visit(key.port))
        timings = list(measure_in_turns(sites, args.count))

    rows = [_summary(each) for each in timings]
    paragraphs = [
        markdown_table(["Operation", "Engine", *published.MEAN_MS], list(_lines(rows))),
        _notes(args.count, directory),
        *on_noise(rows),
        f"{published.NOTE}\n{_LIKENESS}",
        *published.on_missing_engine(engine.name for engine in available),
    ]
    return Report(chart(rows), machine(available), paragraphs, rows, timings)


def measure_in_turns(sites: Mapping[str, Site], count: int) -> Iterator[Timings]:
    """Time each engine and algorithm once in every round, so that all meet the same load.

    Each round starts one case further on, so that no case is always the first.
    """

    def register_and_sign_in(engine: str, algorithm: str) -> dict[str, float]:
        site = sites[engine]
        credential, registration = site.register(algorithm, discoverable=True)
        return {REGISTRATION: registration.ms, SIGN_IN: site.sign_in(credential, touch=True).ms}

    cases = deque(itertools.product(sites, published.MEAN_MS))
    runs: dict[tuple[str, str], list[dict[str, float]]] = {case: [] for case in cases}
    for case in cases:
        register_and_sign_in(*case)  # not counted: a new store makes its secret
    for _ in progress("Each algorithm in turn", count):
        for case in cases:
            runs[case].append(register_and_sign_in(*case))
        cases.rotate(-1)
    for (engine, algorithm), operation in itertools.product(runs, OPERATIONS):
        of = {"engine": engine, "algorithm": algorithm, "operation": operation}
        yield Timings(of, [run[operation] for run in runs[engine, algorithm]])


def on_noise(rows: Sequence[Row]) -> list[str]:
    """Return a paragraph to print if two means that a reader would compare are too close to rank.

    The noise is twice the standard error of their difference.
    """
    if any(row["stdev_ms"] is None for row in rows):
        return ["One run shows nothing of the noise, so do not rank these times."]
    doubts = []
    for one, other in itertools.combinations(rows, 2):
        differing = [name for name in _CASE if one[name] != other[name]]
        if differing not in (["algorithm"], ["engine"]):
            continue
        difference = abs(one["mean_ms"] - other["mean_ms"])
        noise = 2 * math.sqrt(sum(row["stdev_ms"] ** 2 / row["samples"] for row in (one, other)))
        if noise > difference:
            shared = ", ".join(one[name] for name in _CASE if name not in differing)
            doubts.append(
                f"- {shared}: {one[differing[0]]} and {other[differing[0]]} "
                f"differ by {difference:.2f} ms, and the noise is {noise:.2f} ms."
            )
    return ["\n".join([_TOO_CLOSE, *doubts])] if doubts else []


def _summary(timings: Timings) -> Row:
    case, spread = timings.of, Spread.of(timings.ms)
    return {
        **case,
        "samples": spread.samples,
        "mean_ms": spread.mean_ms,
        "paper_ms": published.MEAN_MS[case["algorithm"]][case["operation"]],
        **spread._asdict(),
    }


def _lines(rows: Sequence[Row]) -> Iterator[list[Cell]]:
    """Lay out the rows as the paper's table does, with the algorithms side by side."""
    for operation in OPERATIONS:
        by_engine: dict[str, list[Cell]] = {}
        for row in rows:
            if row["operation"] == operation:
                stdev = "" if row["stdev_ms"] is None else f" (SD {row['stdev_ms']:.2f})"
                by_engine.setdefault(row["engine"], []).append(f"{row['mean_ms']:.2f}{stdev}")
        by_engine[published.LABEL] = [str(each[operation]) for each in published.MEAN_MS.values()]
        yield from ([operation, engine, *cells] for engine, cells in by_engine.items())


def _notes(count: int, directory: Path) -> str:
    notes = [
        f"Means of {count} with the standard deviation (SD), in ms, over loopback UDP,",
        "with discoverable credentials and no touch.",
        f"The throwaway store was in {directory.parent}, and has been removed.",
    ]
    if not scratch.is_durable(directory):
        notes.append("The store was in memory or on an overlay, so its writes are not a card's.")
    return "\n".join(notes)


def chart(rows: Sequence[Row]) -> Chart:
    return Chart(
        "The paper's table",
        [_panel(each, [row for row in rows if row["operation"] == each]) for each in OPERATIONS],
        "Points are means, and bars run from the 5th to the 95th percentile. Credentials are "
        f"discoverable, with no touch and no USB. {published.NOTE} {_LIKENESS}",
    )


def _panel(operation: str, rows: Sequence[Row]) -> Panel:
    measured: dict[str, dict[str, Point]] = {}
    for row in rows:
        measured.setdefault(row["engine"], {})[row["algorithm"]] = point(row, "mean_ms")
    paper = {algorithm: Point(times[operation]) for algorithm, times in published.MEAN_MS.items()}
    return Panel(operation.capitalize(), "ms", measured, {published.LABEL: paper}, logarithmic=True)
