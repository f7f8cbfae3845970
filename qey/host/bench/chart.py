"""Bar charts, drawn with matplotlib, which is an optional extra."""

import importlib.util
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from qey.errors import QeyError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMATS = (".png", ".svg", ".pdf")


class Panel(NamedTuple):
    """Bars in groups. ``series`` gives, for each colour, its value in the groups that have one."""

    title: str
    unit: str
    series: Mapping[str, Mapping[str, float]]
    logarithmic: bool = False

    @property
    def groups(self) -> list[str]:
        return list(dict.fromkeys(group for values in self.series.values() for group in values))


def require_drawable(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise QeyError(f"The name of a chart must end in one of {', '.join(_FORMATS)}: {path}.")
    if importlib.util.find_spec("matplotlib") is None:
        raise QeyError("A chart needs matplotlib, which is not installed; pip install matplotlib.")


def draw(path: Path, title: str, panels: Sequence[Panel]) -> None:
    """Draw the panels side by side. They have the same series, and so one legend."""
    from matplotlib.figure import Figure

    bars = max(len(panel.groups) * (len(panel.series) + 0.7) for panel in panels)
    figure = Figure(figsize=(max(9, 5 * len(panels)), 2 + 0.19 * bars), layout="constrained")
    figure.suptitle(title, parse_math=False, wrap=True)
    for number, panel in enumerate(panels, 1):
        _draw_panel(figure.add_subplot(1, len(panels), number), panel)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    figure.savefig(path, dpi=120)


def _draw_panel(axes: "Axes", panel: Panel) -> None:
    groups = panel.groups
    thickness = 0.8 / len(panel.series)
    for number, (name, values) in enumerate(panel.series.items()):
        places = [place - 0.4 + (number + 0.5) * thickness for place in range(len(groups))]
        lengths = [values.get(group, math.nan) for group in groups]
        bars = axes.barh(places, lengths, thickness, label=name, log=panel.logarithmic)
        axes.bar_label(bars, fmt=_label, padding=3, fontsize="small")
    axes.set_yticks(range(len(groups)), groups)
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.set(title=panel.title, xlabel=panel.unit)
    axes.margins(x=0.15)
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)


def _label(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:,.0f}"
