"""The calibration curve and the decision curve, as every endpoint draws them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from validation.drawing import GREY, INK, as_percent, label, panels, style
from validation.drawing.intervals import draw_estimates
from validation.stats.probabilities import CalibrationPoint, NetBenefit

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def reliability(
    curves: Mapping[str, Sequence[CalibrationPoint]], benefits: Mapping[str, Sequence[NetBenefit]]
) -> Figure:
    """Each mapping is by device."""
    figure, (left, right) = panels(2, 2.9, columns=2)
    _calibration(left, curves)
    _net_benefit(right, benefits)
    return figure


def _calibration(ax: Axes, curves: Mapping[str, Sequence[CalibrationPoint]]) -> None:
    points = [point for curve in curves.values() for point in curve]
    top = 1.04 * max([0.05, *(max(point.predicted, point.observed.upper or 0) for point in points)])
    ax.plot([0, top], [0, top], ":", color=GREY, linewidth=0.8, label="Perfect calibration")
    for number, (role, curve) in enumerate(curves.items()):
        if curve:
            predicted, observed = [point.predicted for point in curve], [point.observed for point in curve]
            draw_estimates(ax, predicted, observed, style(number), upright=True, label=label(role))
    ax.set(title="Calibration curve", xlabel="Mean predicted probability", ylabel="Observed risk")
    ax.set(xlim=(-0.02 * top, top), ylim=(-0.02 * top, top))
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
    as_percent(ax.xaxis, ax.yaxis)
    ax.legend(loc="lower right")


def _net_benefit(ax: Axes, benefits: Mapping[str, Sequence[NetBenefit]]) -> None:
    first = next(iter(benefits.values()))
    every = [point for curve in benefits.values() for point in curve]
    top = 1.08 * max([0.02, *(max(point.treat_all, point.device or 0) for point in every)])
    useful = [point.threshold for point in every if max(point.treat_all, point.device or 0) > 0.02 * top]
    for number, (role, curve) in enumerate(benefits.items()):
        thresholds, gains = np.array([(point.threshold, point.device) for point in curve], float).reshape(-1, 2).T
        ax.plot(thresholds, gains, color=style(number).colour, linestyle=style(number).dashes, label=label(role))
    treat_all = [point.threshold for point in first], [point.treat_all for point in first]
    ax.plot(*treat_all, "-.", color=GREY, linewidth=0.9, label="Treat everyone")
    ax.axhline(0, color=INK, linewidth=0.6, label="Treat nobody")
    ax.set(title="Decision curve", xlabel="Probability at which a case is treated", ylabel="Net benefit")
    ax.set(xlim=(0, min(1, max(useful, default=0.5) + 0.05)), ylim=(-0.15 * top, top))
    as_percent(ax.xaxis)
    ax.legend(loc="best")
