"""The figures of binary biomarkers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from validation.drawing import (
    GREY,
    as_percent,
    label,
    legend_below,
    panels,
    style,
)
from validation.drawing.curves import label_roc
from validation.drawing.intervals import draw_estimates
from validation.drawing.probabilities import reliability
from validation.endpoints.binary.score_figures import histograms, roc, trade_off
from validation.endpoints.binary.subgroup_figures import by_group, shares, spread
from validation.wording import metric_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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


def agreement(results: Repeatability) -> Figure:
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
