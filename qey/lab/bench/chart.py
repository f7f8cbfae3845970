"""Draws points with error bars, by matplotlib, which is an optional extra."""

import importlib.util
import itertools
import math
import sys
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from qey.errors import QeyError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMATS = (".png", ".svg", ".pdf")
_WIDTH_INCHES = 7.2  # both columns of a paper
_LANE_INCHES = 0.135
_GAP_LANES = 0.5
_CAPTION_COLUMNS = 138
_LEGEND_COLUMNS = 120
# TrueType, since publishers refuse the default of Type 3. A dollar sign in a name is not TeX.
_SETTINGS: Any = {"pdf.fonttype": 42, "text.parse_math": False, "font.size": 8}
# Each series has a shape of its own too, for print in grey.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_MARKERS = "osD^vP"
_REFERENCE_MARKERS = "Ds^v"


class Point(NamedTuple):
    value: float
    bar: tuple[float, float] | None = None


Series = Mapping[str, Mapping[str, Point]]  # by the name in the legend, then by group


class Panel(NamedTuple):
    title: str
    unit: str
    measured: Series
    references: Series  # the same on every machine, and drawn hollow
    logarithmic: bool = False

    def lanes(self) -> dict[str, list[tuple[str, Point]]]:
        """Map each group to the series that have a point in it."""
        lanes: dict[str, list[tuple[str, Point]]] = {}
        for name, points in (*self.measured.items(), *self.references.items()):
            for group, point in points.items():
                lanes.setdefault(group, []).append((name, point))
        return lanes

    def height(self) -> float:
        return sum(len(lanes) + _GAP_LANES for lanes in self.lanes().values())


class Chart(NamedTuple):
    title: str
    panels: Sequence[Panel]
    caption: str  # what the points and bars are, since a chart travels without its table


def require_drawable(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise QeyError(f"The name of a chart must end in one of {', '.join(_FORMATS)}: {path}.")
    if importlib.util.find_spec("matplotlib") is None:
        raise QeyError(
            f"A chart needs matplotlib (the chart extra); run {sys.executable} -m pip install "
            "matplotlib, or write --json and draw it on another machine with qey bench compare."
        )


def draw(path: Path, chart: Chart, sources: Sequence[str]) -> None:
    """Draw the panels two abreast, above one legend, the caption and the ``sources``."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    styles = _styles(chart.panels)
    caption = [
        line for text in (chart.caption, *sources) for line in textwrap.wrap(text, _CAPTION_COLUMNS)
    ]
    columns = min(len(chart.panels), 2)
    heights = [
        0.65 + _LANE_INCHES * max(panel.height() for panel in chart.panels[first : first + columns])
        for first in range(0, len(chart.panels), columns)
    ]
    abreast = max(_LEGEND_COLUMNS // (8 + max(map(len, styles))), 1)
    below = 0.1 + 0.125 * len(caption)
    height = 0.4 + sum(heights) + 0.18 * math.ceil(len(styles) / abreast) + below

    with rc_context(_SETTINGS):
        figure = Figure(figsize=(_WIDTH_INCHES, height), layout="constrained")
        parts = figure.add_gridspec(2, height_ratios=[height - below, below])
        plots, notes = figure.add_subfigure(parts[0]), figure.add_subfigure(parts[1])
        plots.suptitle(chart.title, fontweight="bold")
        grid = plots.add_gridspec(len(heights), columns, height_ratios=heights)
        for number, panel in enumerate(chart.panels):
            _draw_panel(plots.add_subplot(grid[number]), panel, styles)
        keys = [Line2D([], [], **style) for style in styles.values()]
        plots.legend(keys, list(styles), loc="outside lower center", ncols=abreast, frameon=False)
        notes.text(0.01, 0.95, "\n".join(caption), va="top", fontsize=7, color="0.25")
        figure.savefig(path, dpi=200)


def _styles(panels: Sequence[Panel]) -> dict[str, dict[str, Any]]:
    measured = dict.fromkeys(name for panel in panels for name in panel.measured)
    references = dict.fromkeys(name for panel in panels for name in panel.references)
    point = {"linestyle": "none", "markersize": 4, "markeredgewidth": 0.8}
    styles = {
        name: {**point, "color": colour, "marker": marker}
        for name, colour, marker in zip(
            measured, itertools.cycle(_COLOURS), itertools.cycle(_MARKERS)
        )
    }
    for name, marker in zip(references, itertools.cycle(_REFERENCE_MARKERS)):
        styles[name] = {**point, "color": "0.25", "marker": marker, "markerfacecolor": "white"}
    return styles


def _draw_panel(axes: "Axes", panel: Panel, styles: Mapping[str, Mapping[str, Any]]) -> None:
    top, middles, ends = 0.0, [], []
    for number, lanes in enumerate(panel.lanes().values()):
        bottom = top + len(lanes) + _GAP_LANES
        if number % 2 == 0:
            axes.axhspan(top, bottom, color="0.95", linewidth=0, zorder=0)
        for lane, (name, point) in enumerate(lanes):
            _draw_point(axes, point, top + (_GAP_LANES + 1) / 2 + lane, styles[name])
            ends += [point.value, *(point.bar or ())]
        middles.append((top + bottom) / 2)
        top = bottom
    axes.set_yticks(middles, list(panel.lanes()))
    axes.set(title=panel.title, xlabel=panel.unit, ylim=(top, 0), axisbelow=True)
    if panel.logarithmic:
        _make_logarithmic(axes, min(ends) / 1.3, max(ends))
    else:
        axes.set_xlim(0, 1.15 * max(ends))
    axes.grid(axis="x", color="0.85", linewidth=0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)


def _draw_point(axes: "Axes", point: Point, y: float, style: Mapping[str, Any]) -> None:
    if point.bar:
        axes.plot(point.bar, [y, y], color=style["color"], linewidth=0.9, marker="|", markersize=4)
    axes.plot([point.value], [y], **style)
    label = f"{point.value:.3g}" if point.value < 100 else f"{point.value:,.0f}"
    end = max([point.value, *(point.bar or ())])
    axes.annotate(label, (end, y), (5, 0), textcoords="offset points", va="center", fontsize=6.5)


def _make_logarithmic(axes: "Axes", least: float, most: float) -> None:
    """Show a power of ten at the least, with room for the last label."""
    from matplotlib.ticker import LogLocator

    most = max(most * (most / least) ** 0.2, 10 * least)
    axes.set(xscale="log", xlim=(least, most), xlabel=f"{axes.get_xlabel()}, logarithmic")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if most < 200 * least else (1,)))
    axes.xaxis.set_major_formatter(lambda value, _: f"{value:,g}")
    axes.minorticks_off()
