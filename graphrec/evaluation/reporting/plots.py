"""SVG rendering of charts."""

import io
import textwrap
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from graphrec.evaluation.results import Chart
from graphrec.evaluation.statistics import Estimate
from graphrec.runtime.dtypes import Float64Array

# The Okabe-Ito palette, which is colorblind-safe.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^x+vD"
_BASELINE_COLOR = "#777777"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "graphrec",
    "font.size": 10,
    # A model's name is plain text, even if it has dollar signs.
    "text.parse_math": False,
}


def render_svg(chart: Chart) -> bytes:
    with mpl.rc_context(_STYLE):
        figure = Figure(layout="constrained")
        axes = figure.subplots()
        height = _draw_curves(axes, chart) if chart.x_label else _draw_bars(axes, chart)
        figure.set_size_inches(6.6, height)
        figure.suptitle(chart.title, x=0.01, ha="left", fontweight="bold", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_axisbelow(True)
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
        stream = io.BytesIO()
        figure.savefig(stream, format="svg", metadata=dict.fromkeys(("Date", "Creator")))
    return stream.getvalue()


def _draw_curves(axes: Axes, chart: Chart) -> float:
    """Draw `chart` as lines, and return the figure height in inches."""
    for series_index, (label, curve) in enumerate(chart.series.items()):
        is_numeric = all(type(x) in (int, float) for x in curve)
        positions = sorted(curve) if is_numeric else list(curve)
        xs = positions if is_numeric else list(map(str, positions))
        values, lows, highs = _stack_estimates([curve[x] for x in positions])
        if label in chart.baselines:
            axes.plot(xs, values, color=_BASELINE_COLOR, linestyle="--", label=label)
            continue
        color = _COLORS[series_index % len(_COLORS)]
        # Hollow markers, so that a curve still shows under another that runs along it.
        marker = _MARKERS[series_index % len(_MARKERS)]
        axes.plot(xs, values, color=color, marker=marker, ms=7, fillstyle="none", label=label)
        axes.fill_between(xs, lows, highs, color=color, alpha=0.09, linewidth=0)
        if label in chart.published:
            x, y = chart.published[label]
            axes.plot(x, y, "*", color=color, markersize=13, label=f"{label}, paper")
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    axes.grid(axis="y", color="#e5e5e5")
    return 4.4


def _draw_bars(axes: Axes, chart: Chart) -> float:
    """Draw `chart` as horizontal bars, and return the figure height in inches."""
    labels = list(next(iter(chart.series.values())))
    thickness = 0.8 / len(chart.series)
    for series_index, (name, bars) in enumerate(chart.series.items()):
        values, lows, highs = _stack_estimates(list(bars.values()))
        axes.barh(
            np.arange(len(labels)) - 0.4 + (series_index + 0.5) * thickness,
            values,
            thickness,
            xerr=(values - lows, highs - values),
            error_kw={"linewidth": 1, "ecolor": "#333333"},
            color=_COLORS[series_index % len(_COLORS)],
            label=name,
        )
    axes.set_yticks(range(len(labels)), [textwrap.fill(label, 28) for label in labels])
    axes.set(xlabel=chart.y_label, ylim=(len(labels) - 0.5, -0.5))
    axes.grid(axis="x", color="#e5e5e5")
    axes.axvline(0, color="#333333", linewidth=0.8)
    return 1.5 + len(labels) * (0.2 + 0.11 * len(chart.series))


def _stack_estimates(points: list[Estimate]) -> Float64Array:
    """Return a (3, points) array of values, lower bounds and upper bounds, with NaN for None."""
    return np.array([point[:3] for point in points], np.float64).T
