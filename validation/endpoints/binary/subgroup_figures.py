"""The three figures of each subgroup factor."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from matplotlib.artist import setp
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from validation.drawing import BLUE, ORANGE, PALE, as_percent, label, legend_below, panels, style
from validation.endpoints.binary.results import BinaryResults
from validation.stats.metrics import Metric
from validation.wording import metric_name

SHOWN: tuple[Metric, ...] = ("trr", "accuracy", "ppv", "npv")
MOST_GROUPS = 30
"""What fits a page. The tables have every group."""
Biomarkers = Mapping[str, BinaryResults]


def violins(biomarkers: Biomarkers, factor: str) -> Figure:
    figure, axes = panels(len(biomarkers), 1.7, sharey=True)
    for ax, (name, results) in zip(axes, biomarkers.items(), strict=True):
        for place, metric in enumerate(SHOWN):
            found = [(group.metrics[metric].value, group.too_small) for group in results.subgroups[factor]]
            points = [(value, small) for value, small in found if value is not None]
            values = np.array([value for value, _ in points])
            if len(set(values)) > 1:
                bodies = ax.violinplot(values, [place], widths=0.8, showextrema=False, points=40)["bodies"]
                setp(bodies, facecolor=PALE, alpha=1)
            small = np.array([small for _, small in points], dtype=bool)
            x = place + np.linspace(-0.16, 0.16, len(points) + 2)[1:-1]
            for rows, fill in ((small, "none"), (~small, "full")):
                ax.plot(x[rows], values[rows], "o", color=BLUE, fillstyle=fill, markersize=3, markeredgewidth=0.6)
        ax.set(title=label(name), xlim=(-0.6, len(SHOWN) - 0.4), ylim=(-0.05, 1.05), yticks=[0, 0.5, 1])
        ax.set_xticks(range(len(SHOWN)), [_title(metric) for metric in SHOWN])
        as_percent(ax.yaxis)
    return figure


def by_group(biomarkers: Biomarkers, factor: str, in_order: list[str]) -> Figure:
    names = _largest(biomarkers, factor, in_order)
    figure, axes = panels(len(SHOWN), _height(names, len(biomarkers)), columns=len(SHOWN))
    for ax, metric in zip(axes, SHOWN, strict=True):
        for number, (name, results) in enumerate(biomarkers.items()):
            colour, marker, _ = style(number)
            offset = (number + 0.5) / len(biomarkers) * 0.8 - 0.4
            groups = [g for g in results.subgroups[factor] if g.name in names and g.metrics[metric].value is not None]
            y = np.array([names.index(group.name) + offset for group in groups])
            value, lower, upper = (
                np.array([getattr(g.metrics[metric], part) for g in groups]) for part in ("value", "lower", "upper")
            )
            small = np.array([group.too_small for group in groups], dtype=bool)
            ax.hlines(y, lower, upper, colour, linewidth=0.6)
            ax.plot(value[small], y[small], marker, color=colour, markerfacecolor="white", markeredgewidth=0.6)
            ax.plot(value[~small], y[~small], marker, color=colour, label=label(name))
        ax.set(title=_title(metric), xlim=(-0.06, 1.06), xticks=[0, 0.5, 1])
        _rows(ax, names, labelled=ax is axes[0])
    figure.set_layout_engine("constrained", wspace=0.06)
    legend_below(figure)
    return figure


def shares(biomarkers: Biomarkers, factor: str, in_order: list[str]) -> Figure:
    names = _largest(biomarkers, factor, in_order)
    figure, axes = panels(len(biomarkers), _height(names, 2), columns=max(len(biomarkers), 2))
    kinds = {"all": "Of all definite calls", "correct": "Of correct calls", "wrong": "Of wrong calls"}
    for ax, (name, results) in zip(axes, biomarkers.items(), strict=True):
        groups = [group for group in results.subgroups[factor] if group.name in names]
        y = np.array([names.index(group.name) for group in groups])
        for number, ((kind, text), colour) in enumerate(zip(kinds.items(), ["#c4c9d0", BLUE, ORANGE], strict=True)):
            widths = np.array([group.shares[kind] or 0 for group in groups])
            # One shape for all bars of a kind: hundreds of single bars are slow to lay out.
            bars = [
                [(0, top), (width, top), (width, top + 0.26), (0, top + 0.26)]
                for width, top in zip(widths, y + number * 0.26 - 0.39, strict=True)
            ]
            ax.add_collection(PolyCollection(bars, facecolor=colour, label=text))
        ax.set(
            title=label(name),
            xlim=(0, 1.05 * max([0.05, *(share or 0 for g in groups for share in g.shares.values())])),
        )
        ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        _rows(ax, names, labelled=ax is axes[0])
    legend_below(figure)
    return figure


def _largest(biomarkers: Biomarkers, factor: str, in_order: list[str]) -> list[str]:
    sizes: Counter[str] = Counter()
    for results in biomarkers.values():
        sizes.update({group.name: group.counts.total for group in results.subgroups[factor]})
    drawn = dict(sizes.most_common(MOST_GROUPS))
    return [name for name in in_order if name in drawn]


def _height(names: list[str], lines_each: int) -> float:
    two_lines = any("\n" in label(name) for name in names)
    return min(0.8 + len(names) * max(0.07 * lines_each, 0.27 if two_lines else 0.15), 8.6)


def _rows(ax: Axes, names: list[str], labelled: bool) -> None:
    ax.set(ylim=(max(len(names), 1) - 0.5, -0.5))
    ax.set_yticks(*((range(len(names)), map(label, names)) if labelled else ([], [])))
    ax.tick_params(axis="y", length=0)
    ax.hlines(np.arange(len(names)) + 0.5, 0, 1, PALE, linewidth=0.5, transform=ax.get_yaxis_transform(), zorder=0)
    as_percent(ax.xaxis)


def _title(metric: Metric) -> str:
    name = metric_name(metric)
    return name[0].upper() + name[1:]
