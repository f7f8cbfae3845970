"""``qey bench compare`` draws one chart of the files that several machines wrote."""

import argparse
import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from qey.errors import QeyError
from qey.lab.bench import chart, device, paper, schemes
from qey.lab.bench.chart import Chart, Panel, Point
from qey.lab.bench.report import check_outputs

# Each benchmark is known by a member that only its rows have.
_BENCHMARKS = {
    "usb_floor_ms": ("device", device.chart),
    "sign_ms": ("schemes", schemes.chart),
    "paper_ms": ("paper", paper.chart),
}


class _Run(NamedTuple):
    benchmark: str
    chart: Chart
    source: str


def command(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="a .json or .csv that a benchmark wrote; its name labels it in the chart",
    )
    parser.add_argument(
        "--chart", type=Path, required=True, metavar="FILE", help="the .png, .svg or .pdf to draw"
    )
    parser.set_defaults(run=_compare)


def _compare(args: argparse.Namespace) -> None:
    check_outputs(args.chart)
    distinct = len({path.stem for path in args.files}) == len(args.files)
    runs = {path.stem if distinct else str(path): _read(path) for path in args.files}
    if len(kinds := sorted({run.benchmark for run in runs.values()})) > 1:
        raise QeyError(f"One chart shows one benchmark, but these are of {' and '.join(kinds)}.")

    first, *_ = (run.chart for run in runs.values())
    abreast = zip(*(run.chart.panels for run in runs.values()), strict=True)
    together = first._replace(panels=[_merged(list(runs), panels) for panels in abreast])
    chart.draw(args.chart, together, [f"{label}: {run.source}." for label, run in runs.items()])


def _read(path: Path) -> _Run:
    try:
        if path.suffix.lower() == ".csv":
            document = {"rows": list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))}
        else:
            document = json.loads(path.read_bytes())
        rows = document["rows"]
        name, chart_of = next(each for member, each in _BENCHMARKS.items() if member in rows[0])
        origin = document | rows[0]
        machine, date = origin.get("machine", "an unnamed machine"), origin.get("date", "undated")
        run = _Run(name, chart_of(rows), f"{machine}, {date}")
    except UnicodeDecodeError:
        raise QeyError(f"{path} is not UTF-8 text.") from None
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration, csv.Error):
        raise QeyError(
            f"{path} does not hold rows as qey bench writes them with --json or --csv."
        ) from None
    if any(panel.unit == "ms" and not panel.measured for panel in run.chart.panels):
        raise QeyError(f"{path} lacks the rows of an operation.")
    return run


def _merged(labels: Sequence[str], panels: Sequence[Panel]) -> Panel:
    measured = {
        f"{label}: {name}": points
        for label, panel in zip(labels, panels, strict=True)
        for name, points in panel.measured.items()
    }
    references: dict[str, dict[str, Point]] = {}
    for panel in panels:
        for name, points in panel.references.items():
            references.setdefault(name, {}).update(points)
    return panels[0]._replace(measured=measured, references=references)
