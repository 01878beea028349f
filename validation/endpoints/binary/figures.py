"""The figures of binary biomarkers."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from validation.drawing import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    PALE,
    as_percent,
    even_panels,
    label,
    legend_below,
    panels,
    style,
)
from validation.drawing.curves import draw_roc, label_roc
from validation.drawing.intervals import draw_estimates
from validation.drawing.probabilities import reliability
from validation.endpoints.binary.results import BinaryResults
from validation.endpoints.binary.subgroup_figures import by_group, shares, spread
from validation.wording import metric_name

if TYPE_CHECKING:
    from validation.endpoints.precision import Repeatability

__all__ = [
    "agreement",
    "by_group",
    "compared_roc",
    "histograms",
    "reliability",
    "roc",
    "shares",
    "spread",
    "trade_off",
]
AGREEMENTS = ("agreement", "positive_agreement", "negative_agreement")
Biomarkers = Mapping[str, BinaryResults]


def histograms(biomarkers: Biomarkers, counted: str = "Test cases") -> Figure:
    figure, axes = even_panels(len(biomarkers), 2.3, legend=True)
    for ax, (name, results) in zip(axes, biomarkers.items(), strict=True):
        ax.set(title=label(name), xlabel="Score")
        ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        if counts := results.histogram:
            low, high = counts.edges[0], counts.edges[-1]
            negative, positive = results.thresholds.negative, results.thresholds.positive
            zone = np.clip([low if negative is None else negative, high if positive is None else positive], low, high)
            ax.axvspan(*zone, color=PALE, linewidth=0, label="Indeterminate")
            ax.stairs(counts.positive, counts.edges, fill=True, color=ORANGE, label="Reference positive")
            ax.stairs(counts.negative, counts.edges, color=BLUE, linewidth=1.3, label="Reference negative")
            ax.margins(x=0.01)
    axes[0].set_ylabel(counted)
    legend_below(figure)
    return figure


def roc(biomarkers: Biomarkers, gold_standard: bool = True) -> Figure:
    figure, axes = even_panels(len(biomarkers), 2.4)
    for ax, (name, results) in zip(axes, biomarkers.items(), strict=True):
        draw_roc(ax, name, results.roc, results.metrics["auc"].value)
    label_roc(axes, gold_standard)
    return figure


def trade_off(biomarkers: Biomarkers, gold_standard: bool = True) -> Figure:
    figure, axes = even_panels(len(biomarkers), 2.5, legend=True)
    for ax, (name, results) in zip(axes, biomarkers.items(), strict=True):
        for pair in results.trade_off:
            if pair.tested:
                ax.plot(*zip(pair.fitted, pair.tested, strict=True), color=GREY, linewidth=0.5)
                ax.plot(*pair.tested, "s", color=ORANGE, label="Same pair on the test set")
        if results.trade_off:
            fitted = [pair.fitted for pair in results.trade_off]
            ax.plot(*zip(*fitted, strict=True), "o-", color=BLUE, label="Best pair on the threshold set")
        trr, accuracy = results.metrics["trr"].value, results.metrics["accuracy"].value
        if trr and accuracy is not None:
            ax.plot(trr, accuracy, "o", markersize=9, fillstyle="none", color=INK, label="This study's result")
        ax.set(
            title=label(name),
            xlabel="Test replacement rate",
            xlim=(-0.04, 1.06),
            ylim=(min(ax.get_ylim()[0], 0.7), 1.02),
        )
        ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        as_percent(ax.xaxis, ax.yaxis)
    axes[0].set_ylabel(metric_name("accuracy", gold_standard).capitalize())
    legend_below(figure)
    return figure


def compared_roc(biomarkers: Mapping[str, Any], gold_standard: bool = True) -> Figure:
    """Takes a comparison's results, whose `devices` each have a curve."""
    figure, axes = panels(len(biomarkers), 2.7)
    for ax, (name, results) in zip(axes, biomarkers.items(), strict=True):
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.5)
        for number, (role, device) in enumerate(results.devices.items()):
            look = style(number)
            ax.plot(*np.reshape(device.roc, (-1, 2)).T, color=look.colour, linestyle=look.dashes, label=label(role))
        ax.set(title=label(name), xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    label_roc(axes, gold_standard)
    legend_below(figure)
    return figure


def agreement(results: "Repeatability") -> Figure:
    kinds = {across: found for across, found in results.across.items() if found.pairs}
    figure, axes = panels(len(AGREEMENTS), 0.6 + 0.22 * len(kinds), sharex=True, sharey=True)
    for ax, metric in zip(axes, AGREEMENTS, strict=True):
        draw_estimates(ax, range(len(kinds)), [found.metrics[metric] for found in kinds.values()], style(0))
        ax.set(title=metric_name(metric).capitalize(), ylim=(len(kinds) - 0.5, -0.5))
        ax.grid(axis="x")
    axes[0].set_xlim(min(axes[0].get_xlim()[0], 0.8), 1.01)
    axes[0].locator_params("x", nbins=4, steps=[1, 2, 5, 10])
    axes[0].set_yticks(range(len(kinds)), [label(across) for across in kinds])
    as_percent(axes[0].xaxis)
    return figure
