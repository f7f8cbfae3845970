"""What every benchmark shares: its output flags, and the way from its rows to text and files."""

import argparse
import contextlib
import csv
import json
import os
import platform
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import cryptography

from qey import __version__
from qey.errors import QeyError
from qey.host.bench import chart
from qey.host.bench.terminal import Cell


class Report(NamedTuple):
    title: str
    rows: Sequence[Mapping[str, Cell]]  # the JSON and the CSV, so their keys are public
    paragraphs: Sequence[str]
    panels: Sequence[chart.Panel]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a whole number of at least 1, not {text!r}")
    return int(text)


def set_benchmark(
    parser: argparse.ArgumentParser, measure: Callable[[argparse.Namespace], Report]
) -> None:
    """Make ``measure`` the command, with the flags that say where its results go."""
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows as JSON")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write the rows as CSV")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw a .png, .svg or .pdf")

    def run(args: argparse.Namespace) -> None:
        check_outputs(args.chart, args.json, args.csv)
        _publish(measure(args), args)

    parser.set_defaults(run=run)


def check_outputs(chart_path: Path | None, *others: Path | None) -> None:
    """Fail now, not after minutes of measuring. No file is changed or left behind."""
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


def machine() -> str:
    return (
        f"{_hardware()}, {platform.system()}, Python {platform.python_version()}, "
        f"cryptography {cryptography.__version__}, Qey {__version__}"
    )


def _hardware() -> str:
    """A Pi names its board; other Linux machines name their CPU."""
    with contextlib.suppress(OSError):
        described = Path("/proc/cpuinfo").read_text(errors="replace")
        for field in ("Model", "model name"):
            if found := re.search(rf"^{field}\s*: (.+)", described, re.MULTILINE):
                return found[1]
    return platform.processor() or platform.machine()


def _publish(report: Report, args: argparse.Namespace) -> None:
    print(f"{report.title}, on {machine()}.", *report.paragraphs, sep="\n\n", flush=True)
    if args.json:
        document = {"machine": machine(), "rows": report.rows}
        args.json.write_text(json.dumps(document, indent=2) + "\n", encoding="utf-8")
    if args.csv:
        with args.csv.open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(report.rows[0]))
            writer.writeheader()
            writer.writerows(report.rows)
    if args.chart:
        chart.draw(args.chart, f"{report.title}\n{machine()}", report.panels)
