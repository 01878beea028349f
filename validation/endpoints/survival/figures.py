"""The figures of survival biomarkers."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from validation.drawing import BLUE, GREY, PALE, WIDTH, as_percent, label, panels, style
from validation.drawing.groups import drawn
from validation.drawing.intervals import draw_estimates
from validation.drawing.probabilities import reliability
from validation.endpoints.survival.results import Prognosis, PrognosisInGroup, RiskCurve
from validation.wording import metric_name

__all__ = ["by_group", "reliability", "risk_curves"]
"""What fits a page. The tables have every group."""
_WITHOUT_SKILL = {"c_index": 0.5, "hazard_ratio": 1, "observed_over_expected": 1}


def risk_curves(devices: Mapping[str, Prognosis], unit: str, horizon: float | None) -> Figure:
    """A panel for each title, with the numbers at risk under it."""
    first = next(iter(devices.values()))
    heights = [2.5, 0.2 + 0.16 * max(len(first.categories), 1)]
    figure = Figure(figsize=(WIDTH if len(devices) > 1 else 0.8 * WIDTH, sum(heights) + 0.6), layout="constrained")
    grid = figure.subplots(2, len(devices), squeeze=False, sharex="col", sharey="row", height_ratios=heights)
    for (plot, table), (title, found) in zip(grid.T, devices.items(), strict=True):
        curves = found.categories or {"All cases": found.overall}
        end = horizon or max([found.times[-1], *(time for time, _ in found.overall.curve)])
        for number, (name, each) in enumerate(curves.items()):
            _draw_curve(plot, name, each, number, horizon)
            for time, at_risk in zip(found.times, each.at_risk, strict=True):
                table.text(time, number, f"{at_risk:,}", ha="center", va="center", fontsize=6.5)
        plot.set(title=label(title), xlabel=unit.capitalize(), xticks=found.times, xlim=(-0.06 * end, 1.08 * end))
        plot.tick_params(labelbottom=True)
        plot.locator_params("y", nbins=6, steps=[1, 2, 5, 10])
        plot.grid(axis="y")
        as_percent(plot.yaxis)
        table.set_yticks(range(len(curves)), [label(name, 18).replace("\n", " ") for name in curves])
        table.set_title("Cases at risk", fontsize=7.5)
        table.set(ylim=(len(curves) - 0.5, -0.5), frame_on=False)
        table.tick_params(length=0, labelbottom=False)
    top = max(grid[0, 0].get_ylim()[1], 0.05)
    grid[0, 0].set(ylabel="Cumulative risk of the event", ylim=(-0.02 * top, top))
    if first.categories:
        handles, names = grid[0, 0].get_legend_handles_labels()
        grid[0, 0].legend(handles[::-1], names[::-1], loc="upper left")
    return figure


def _draw_curve(ax: Axes, name: str, found: RiskCurve, number: int, horizon: float | None) -> None:
    look = style(number)
    ax.step(
        *np.reshape(found.curve, (-1, 2)).T, where="post", color=look.colour, linestyle=look.dashes, label=label(name)
    )
    if horizon and found.risk:
        draw_estimates(ax, [horizon * (1.015 + 0.011 * (number % 5))], [found.risk], look, upright=True)


def by_group(groups: Sequence[PrognosisInGroup]) -> Figure:
    largest = drawn({group.name: group.cases for group in groups})
    groups = [group for group in groups if group.name in largest]
    keys = [key for key in groups[0].metrics if key != "trr" and any(g.metrics[key].value is not None for g in groups)]
    names = [label(group.name) for group in groups]
    height = 0.75 + len(names) * (0.27 if any("\n" in name for name in names) else 0.17)
    figure, axes = panels(len(keys) or 1, min(height, 8.6), columns=4, sharey=True)
    small, rows = np.array([group.too_small for group in groups]), np.arange(len(groups))
    for ax, key in zip(axes, keys or ["trr"], strict=True):
        metric, found = key.partition(":")[0], [group.metrics[key] for group in groups]
        lower, value, upper = np.array([(each.lower, each.value, each.upper) for each in found], dtype=float).T
        if metric in ("hazard_ratio", "observed_over_expected"):
            lower, upper = _on_log_scale(ax, lower, value, upper)
        elif metric != "c_index":
            as_percent(ax.xaxis)
        if metric in _WITHOUT_SKILL:
            ax.axvline(_WITHOUT_SKILL[metric], color=GREY, linewidth=0.6)
        ax.hlines(rows, lower, upper, BLUE, linewidth=0.7)
        ax.plot(value[small], rows[small], "o", color=BLUE, markerfacecolor="white", markeredgewidth=0.6)
        ax.plot(value[~small], rows[~small], "o", color=BLUE)
        ax.hlines(rows + 0.5, 0, 1, PALE, linewidth=0.5, transform=ax.get_yaxis_transform(), zorder=0)
        title = metric_name(key)
        ax.set_title(label(title[0].upper() + title[1:], 20))
        ax.tick_params(axis="y", length=0)
    axes[0].set_yticks(rows, names)
    axes[0].set_ylim(len(groups) - 0.5, -0.5)
    return figure


def _on_log_scale(ax: Axes, lower: np.ndarray, value: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A bar whose limit is 0 or infinite runs off the panel."""
    every = np.concatenate([lower, value, upper, [0.6, 1.8]])
    low, high = max(every[every > 0].min() / 1.15, 0.02), min(every[every > 0].max() * 1.15, 200)
    ax.set(xscale="log", xlim=(low, high))
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 60 else (1,)))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter("{x:g}")
    return np.maximum(lower, low / 2), np.nan_to_num(upper, nan=2 * high)
