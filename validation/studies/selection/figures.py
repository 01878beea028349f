"""The figures of a selection study."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.artist import setp
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from validation.drawing import INK, PALE, as_percent, label, legend_below, panels, style
from validation.drawing.groups import FEWEST_FOR_A_VIOLIN
from validation.drawing.learning import learning_curves
from validation.stats.metrics import Metric
from validation.studies.selection.results import Contest, Measured
from validation.wording import metric_name

SHOWN: tuple[Metric, ...] = ("trr", "accuracy", "ppv", "npv", "auc")
AGAINST_TRR: tuple[Metric, ...] = ("accuracy", "ppv", "npv")
Biomarkers = Mapping[str, Contest]


def violins(biomarkers: Biomarkers) -> Figure:
    figure, axes = panels(len(biomarkers), 2.3, sharey=True)
    for ax, (name, results) in zip(axes, biomarkers.items(), strict=True):
        offsets = np.linspace(-0.25, 0.25, len(results.models) + 2)[1:-1]
        for place, metric in enumerate(SHOWN):
            values = _values(results.models, metric)
            if len(defined := values[~np.isnan(values)]) >= FEWEST_FOR_A_VIOLIN and np.ptp(defined) > 0:
                bodies = ax.violinplot(defined, [place], widths=0.85, showextrema=False, points=40)["bodies"]
                setp(bodies, facecolor=PALE, alpha=1)
            _dots(ax, results, place + offsets, values)
        ax.set(title=label(name), xlim=(-0.6, len(SHOWN) - 0.4), ylim=(-0.05, 1.05))
        ax.set_xticks(range(len(SHOWN)), [metric_name(metric) for metric in SHOWN])
        as_percent(ax.yaxis)
    legend_below(figure)
    return figure


def against_trr(name: str, results: Contest) -> Figure:
    figure, axes = panels(len(AGAINST_TRR), 2.0)
    for ax, metric in zip(axes, AGAINST_TRR, strict=True):
        values = _values(results.models, metric)
        _dots(ax, results, _values(results.models, "trr"), values)
        if np.isnan(values).all():
            ax.text(0.5, 0.5, "undefined for every model", ha="center", transform=ax.transAxes)
        ax.set(title=f"{label(name)} {metric_name(metric)}", xlabel="TRR", xlim=(-0.05, 1.05))
        ax.set_ylim(np.nanmin([*values, 0.7]) - 0.04, 1.04)
        as_percent(ax.xaxis, ax.yaxis)
    legend_below(figure)
    return figure


def winners_curves(biomarkers: Biomarkers, curves: pd.DataFrame) -> Figure:
    winners = {name: results.winner for name, results in biomarkers.items() if results.winner}
    curves = curves.drop(columns="accuracy")
    own = {name: curves[curves["model"] == str(winner.number)] for name, winner in winners.items()}
    return learning_curves(own, {name: winner.epoch for name, winner in winners.items()})


def _values(models: list[Measured], metric: Metric) -> np.ndarray:
    return np.array([model.test.metrics[metric].value for model in models], dtype=float)


def _dots(ax: Axes, results: Contest, x: np.ndarray, y: np.ndarray) -> None:
    """A dot for each model: a shape for each backbone and decoder, and a ring round the winner."""
    kinds = np.array([model.architecture for model in results.models])
    for number, kind in enumerate(dict.fromkeys(kinds.tolist())):
        colour, marker, _ = style(number)
        ax.plot(x[kinds == kind], y[kinds == kind], marker, color=colour, markersize=2.8, label=label(kind))
    if results.winner:
        at = results.models.index(results.winner)
        ax.plot(x[at], y[at], "o", color=INK, markersize=8, fillstyle="none", markeredgewidth=0.8, label="Winner")
