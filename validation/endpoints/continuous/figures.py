"""The figures of continuous biomarkers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from validation.drawing import BLUE, GREY, INK, ORANGE, PALE, label, legend_below, panels, style
from validation.drawing.groups import drawn
from validation.drawing.intervals import draw_estimates
from validation.endpoints.continuous.precision import ContinuousRepeatability
from validation.endpoints.continuous.readings import LIMITS, MOST_POINTS
from validation.endpoints.continuous.results import MeasuredGroup
from validation.stats.estimate import Estimate

__all__ = ["MOST_POINTS", "agreement", "by_group", "profile"]
_SCOPES = {"repeatability": "Repeatability", "within_lab": "Within-lab precision", "reproducibility": "Reproducibility"}
_BY_GROUP = {"bias": "Bias", "mean_absolute_error": "Mean absolute error", "icc": "ICC"}


def agreement(found: Any, unit: str | None) -> Figure:
    """Takes results with `points` and `metrics`: one device's, in a clinical study or a comparison."""
    figure, (scatter, differences) = panels(2, 3.3)
    reference, results = np.reshape(found.points, (-1, 2)).T
    in_unit = f" ({label(unit, 32)})" if unit else ""
    _dots(scatter, reference, results)
    _dots(differences, (reference + results) / 2, results - reference)
    ends = np.array([min(*scatter.get_xlim(), *scatter.get_ylim()), max(*scatter.get_xlim(), *scatter.get_ylim())])
    scatter.plot(ends, ends, color=GREY, linewidth=0.7, label="Perfect agreement")
    slope, intercept = found.metrics["slope"].value, found.metrics["intercept"].value
    if slope is not None and intercept is not None:
        scatter.plot(ends, intercept + slope * ends, color=ORANGE, linestyle="-.", label="Deming line")
    scatter.set(title="Result against reference", xlabel=f"Reference{in_unit}", ylabel=f"Result{in_unit}")
    scatter.set(xlim=ends, ylim=ends)
    differences.axhline(0, color=GREY, linewidth=0.7)
    _level(differences, found.metrics["bias"], "-", "Bias")
    for limit in LIMITS:
        _level(differences, found.metrics[limit.metric], "--", "Limits of agreement")
    differences.set(
        title="Differences against level", xlabel=f"Mean of the two{in_unit}", ylabel="Result minus reference"
    )
    legend_below(figure)
    return figure


def _dots(ax: Axes, x: Any, y: Any) -> None:
    ax.plot(x, y, "o", color=BLUE, markersize=2.8, markeredgewidth=0, alpha=0.8 if len(x) < 150 else 0.45)


def _level(ax: Axes, estimate: Estimate, dashes: str, text: str) -> None:
    if estimate.value is not None:
        ax.axhline(estimate.value, color=INK, linewidth=0.9, linestyle=dashes, label=text)
    if estimate.lower is not None and estimate.upper is not None:
        ax.axhspan(estimate.lower, estimate.upper, color=PALE, linewidth=0, zorder=0)


def by_group(groups: Sequence[MeasuredGroup], overall: Mapping[str, Estimate]) -> Figure:
    """A group that is too small has a marker alone, since its interval would dwarf the others."""
    largest = drawn({group.name: group.cases for group in groups})
    shown = [group for group in groups if group.name in largest]
    figure, axes = panels(len(_BY_GROUP), 0.95 + 0.2 * len(shown), sharey=True)
    for ax, (metric, title) in zip(axes, _BY_GROUP.items(), strict=True):
        if (value := overall[metric].value) is not None:
            ax.axvline(value, color=GREY, linewidth=0.7, linestyle="--", label="All test cases")
        for row, group in enumerate(shown):
            if not group.too_small:
                draw_estimates(ax, [row], [group.metrics[metric]], style(0))
            elif (value := group.metrics[metric].value) is not None:
                ax.plot(value, row, "o", color=BLUE, fillstyle="none")
        ax.set(title=title, ylim=(len(shown) - 0.5, -0.5))
        ax.locator_params("x", nbins=5)
        ax.grid(axis="y")
    axes[0].set_yticks(range(len(shown)), [label(f"{group.name} ({group.cases:,})") for group in shown])
    legend_below(figure)
    return figure


def profile(results: ContinuousRepeatability, unit: str | None) -> Figure:
    """Each case's SD and CV against its mean. Of very many cases, an even selection."""
    figure, axes = panels(2, 2.6)
    in_unit = f" ({label(unit, 32)})" if unit else ""
    shown = results.by_case[:: 1 + len(results.by_case) // MOST_POINTS]
    for ax, kind in zip(axes, ("sd", "cv"), strict=True):
        for number, (scope, text) in enumerate(_SCOPES.items()):
            points = np.array([(case.mean, case.metrics[f"{scope}_{kind}"].value) for case in shown], dtype=float)
            if np.isfinite(points).all(axis=-1).any() and len(points):
                look = style(number)
                ax.plot(*points.T, look.marker, color=look.colour, fillstyle="none", markersize=4.5, label=text)
        ax.set(xlabel=f"Mean of the case{in_unit}", ylim=(0, ax.get_ylim()[1] * 1.03))
        ax.grid(axis="y")
    axes[0].set(title="Standard deviation", ylabel=f"SD{in_unit}")
    axes[1].set(title="Coefficient of variation", ylabel="CV")
    axes[1].yaxis.set_major_formatter(PercentFormatter(1))
    legend_below(figure)
    return figure
