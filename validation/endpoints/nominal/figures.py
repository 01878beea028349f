"""The figures of biomarkers with levels."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from validation.drawing import BLUE, GREY, INK, ORANGE, WIDTH, as_percent, label, legend_below, panels, style
from validation.drawing.curves import draw_roc, label_roc
from validation.drawing.groups import drawn
from validation.drawing.intervals import draw_estimates
from validation.endpoints.nominal.performance import LevelPerformance
from validation.endpoints.nominal.results import LevelResults
from validation.endpoints.precision import Repeatability
from validation.stats.estimate import Estimate
from validation.wording import metric_name

"""What fits a page. The tables have every group."""
MOST_CURVES = 12
_SHADES = LinearSegmentedColormap.from_list("shades", ["white", BLUE])


def confusion(tables: Mapping[str, LevelPerformance]) -> Figure:
    """A panel for each, in which a cell is shaded by its share of the row."""
    levels = len(next(iter(tables.values())).table)
    side = min(1.5 + 0.33 * levels, WIDTH)
    figure, axes = panels(len(tables), side, columns=2 if levels <= 8 else 1)
    for ax, (title, performance) in zip(axes, tables.items(), strict=True):
        _draw_table(ax, title, performance)
    return figure


def _draw_table(ax: Axes, title: str, performance: LevelPerformance) -> None:
    names = [label(level, 16) for level in performance.table]
    counts = np.array([list(row.values()) for row in performance.table.values()])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    size = min(7.5, 130 / len(names))
    for row, column in np.argwhere(counts):
        share = shares[row, column]
        ax.fill(column + np.array([-1, 1, 1, -1]) / 2, row + np.array([-1, -1, 1, 1]) / 2, facecolor=_SHADES(share))
        colour = "white" if share > 0.6 else INK
        ax.text(column, row, f"{counts[row, column]:,}", ha="center", va="center", color=colour, fontsize=size)
    for place in range(len(names)):
        ax.plot(place + np.array([-1, 1, 1, -1, -1]) / 2, place + np.array([-1, -1, 1, 1, -1]) / 2, INK, linewidth=0.6)
    ax.axvline(len(names) - 0.5, color=GREY, linewidth=0.6)
    long = len(names) > 12 or max(map(len, names)) > 5
    slanted: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if long else {}
    ax.set_xticks(range(len(names) + 1), [*names, "No call" if long else "No\ncall"], fontsize=size, **slanted)
    ax.set_yticks(range(len(names)), names, fontsize=size)
    ax.set(title=label(title, 40), xlabel="Called", ylabel="Reference")
    ax.set(xlim=(-0.5, len(names) + 0.5), ylim=(len(names) - 0.5, -0.5))
    ax.tick_params(length=0)


def steps(results: LevelResults) -> Figure:
    figure, (ax,) = panels(1, 2.0, columns=1)
    total = max(sum(results.steps.values()), 1)
    reach = max([1, *(abs(step) for step, cases in results.steps.items() if cases)])
    looks = {-1: ("Undergraded", BLUE, "//"), 0: ("Same level", GREY, ""), 1: ("Overgraded", ORANGE, "")}
    for sign, (text, colour, hatch) in looks.items():
        shown = {step: cases for step, cases in results.steps.items() if np.sign(step) == sign and abs(step) <= reach}
        heights = [cases / total for cases in shown.values()]
        bars = ax.bar(list(shown), heights, color=colour, hatch=hatch, edgecolor="white", linewidth=0, label=text)
        ax.bar_label(bars, [f"{cases:,}" for cases in shown.values()], padding=2)
    ticks = range(-reach, reach + 1)
    ax.set_xticks(ticks, [f"{step:+}".replace("-", "−") if step else "0" for step in ticks])
    ax.set(xlabel="Levels by which the call is above the reference", ylabel="Cases with a result")
    ax.margins(y=0.15)
    ax.locator_params("y", nbins=4, steps=[1, 2, 5, 10])
    as_percent(ax.yaxis)
    legend_below(figure)
    return figure


def roc(results: LevelResults, gold_standard: bool = True) -> Figure:
    qualifier, by_level = list(results.against_rest.items())[-1]
    curves = list(results.roc.items())[:MOST_CURVES]
    figure, axes = panels(len(curves), 2.0, columns=3 if len(curves) in (3, 5, 6, 9) else 4)
    for ax, (level, points) in zip(axes, curves, strict=True):
        title = f"{level} and above" if qualifier == "from_level" else level
        draw_roc(ax, title, points, by_level[level]["auc"].value)
    label_roc(axes, gold_standard)
    return figure


def by_group(results: LevelResults, factor: str, metrics: Sequence[str], gold_standard: bool) -> Figure:
    largest = drawn({group.name: group.cases for group in results.subgroups[factor]})
    groups = [group for group in results.subgroups[factor] if group.name in largest]
    figure, axes = _forest({group.name: group.metrics for group in groups}, metrics, gold_standard)
    for ax, metric in zip(axes, metrics, strict=True):
        if (overall := results.metrics[metric].value) is not None:
            ax.axvline(overall, color=GREY, linewidth=0.7, linestyle="--", zorder=0, label="All test cases")
        for row, group in enumerate(groups):
            if group.too_small and (value := group.metrics[metric].value) is not None:
                ax.plot(value, row, "o", color=BLUE, markerfacecolor="white", markeredgewidth=0.6)
    legend_below(figure)
    return figure


def agreement(results: Repeatability, metrics: Sequence[str]) -> Figure:
    return _forest({across: found.metrics for across, found in results.across.items() if found.pairs}, metrics)[0]


def _forest(
    rows: Mapping[str, Mapping[str, Estimate]], metrics: Sequence[str], gold_standard: bool = True
) -> tuple[Figure, list[Axes]]:
    """A panel for each metric, with a row of each estimate and its interval."""
    height = 0.27 if any("\n" in label(name) for name in rows) else 0.19
    figure, axes = panels(len(metrics), min(0.95 + height * len(rows), 8.6), columns=len(metrics), sharey=True)
    for ax, metric in zip(axes, metrics, strict=True):
        if rows:
            draw_estimates(ax, range(len(rows)), [found[metric] for found in rows.values()], style(0))
        title = metric_name(metric, gold_standard)
        ax.set(title=label(title[0].upper() + title[1:], 18), ylim=(max(len(rows), 1) - 0.5, -0.5))
        ax.set_xlim(min(ax.get_xlim()[0], 0.8), 1.02)
        ax.locator_params("x", nbins=3, steps=[1, 2, 5, 10])
        ax.grid(axis="x")
        ax.tick_params(axis="y", length=0)
        if "kappa" not in metric:
            as_percent(ax.xaxis)
    axes[0].set_yticks(range(len(rows)), map(label, rows))
    figure.set_layout_engine("constrained", wspace=0.06)
    return figure, axes
