"""Gives every benchmark its output flags, and turns its rows into text and files."""

import argparse
import contextlib
import csv
import datetime
import importlib.metadata
import json
import os
import platform
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from qey import __version__
from qey.crypto.engines import Engine
from qey.crypto.liboqs import LiboqsEngine
from qey.errors import QeyError
from qey.lab.bench import chart

Row = Mapping[str, Any]  # a line of the JSON and the CSV, so its keys are public


class Timings(NamedTuple):
    """Holds raw samples in the order of their measuring, and says what they are of."""

    of: Row
    ms: Sequence[float]


class Report(NamedTuple):
    chart: chart.Chart
    machine: str
    paragraphs: Sequence[str]
    rows: Sequence[Row]
    timings: Sequence[Timings]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)


def point(row: Row, middle: str, prefix: str = "") -> chart.Point:
    """Make a row's point, with a bar from its 5th to its 95th percentile if it has those."""
    low, high = row.get(f"{prefix}p5_ms"), row.get(f"{prefix}p95_ms")
    bar = (_above_zero(low), _above_zero(high)) if low and high else None
    return chart.Point(_above_zero(row[middle]), bar)


def _above_zero(figure: Any) -> float:
    if not 0 < float(figure) < 1e12:
        raise ValueError(figure)
    return float(figure)


def set_benchmark(
    parser: argparse.ArgumentParser, measure: Callable[[argparse.Namespace], Report]
) -> None:
    """Make ``measure`` the command, with the flags that say where its results go."""
    for flag, summary in {
        "--json": "also write the rows as JSON",
        "--csv": "also write the rows as CSV",
        "--samples": "write every single time, as CSV",
        "--chart": "draw a .png, .svg or .pdf",
    }.items():
        parser.add_argument(flag, type=Path, metavar="FILE", help=summary)

    def run(args: argparse.Namespace) -> None:
        check_outputs(args.chart, args.json, args.csv, args.samples)
        _publish(measure(args), args)

    parser.set_defaults(run=run)


def check_outputs(chart_path: Path | None, *others: Path | None) -> None:
    """Check that the outputs can be written, before minutes are spent on measuring.

    No file is changed or left behind.
    """
    if chart_path:
        chart.require_drawable(chart_path)
    paths = [path for path in (chart_path, *others) if path]
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise QeyError("Two outputs were given the same file; give each its own.")
    for path in paths:
        existed = os.path.lexists(path)
        try:
            path.open("ab").close()
        except OSError as error:
            raise QeyError(f"Cannot write {path}: {error.strerror}.") from None
        if not existed:
            path.unlink()


def machine(engines: Iterable[Engine] = ()) -> str:
    """Describe the hardware, and the version of all that is measured."""
    parts = [_hardware(), f"{platform.system()} {platform.release()}"]
    parts += [f"Python {platform.python_version()}"]
    parts += [f"{name} {importlib.metadata.version(name)}" for name in ("cryptography", "fido2")]
    parts += [f"liboqs {e.oqs.oqs_version()}" for e in engines if isinstance(e, LiboqsEngine)]
    return ", ".join([*parts, f"Qey {__version__}"])


def today() -> str:
    return datetime.date.today().isoformat()


def _hardware() -> str:
    """Name the hardware: a Pi by its board, and another Linux machine by its CPU."""
    with contextlib.suppress(OSError):
        described = Path("/proc/cpuinfo").read_text(errors="replace")
        for field in ("Model", "model name"):
            if found := re.search(rf"^{field}\s*: (.+)", described, re.MULTILINE):
                return found[1]
    return platform.processor() or platform.machine()


def _publish(report: Report, args: argparse.Namespace) -> None:
    """Print the report, and write the files that were asked for.

    Each row says where and when it was measured, so that files can be joined.
    """
    origin = {"machine": report.machine, "date": today()}
    source = "{machine}, {date}.".format_map(origin)
    rows = [{**row, **origin} for row in report.rows]
    print(f"{report.chart.title}, on {source}", *report.paragraphs, sep="\n\n", flush=True)
    if args.json:
        document = {"machine": report.machine, "rows": rows}
        args.json.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")
    if args.csv:
        _write_csv(args.csv, list(rows[0]), rows)
    if args.samples:
        samples = ({**of, "ms": ms, **origin} for of, times in report.timings for ms in times)
        _write_csv(args.samples, [*report.timings[0].of, "ms", *origin], samples)
    if args.chart:
        chart.draw(args.chart, report.chart, [source])


def _write_csv(path: Path, names: Sequence[str], rows: Iterable[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, names)
        writer.writeheader()
        writer.writerows(rows)
