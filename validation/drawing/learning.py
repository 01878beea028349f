"""Learning curves."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.ticker import MaxNLocator

from validation.drawing import GREY, label, legend_below, panels, style
from validation.record.tables import numbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

NAMES = {
    "loss": "Training loss",
    "validation_loss": "Validation loss",
    "reconstruction": "Reconstruction error",
    "accuracy": "Training accuracy",
    "auc": "Validation AUC",
    "trr": "Validation TRR",
}
_LOSSES = ("loss", "validation_loss", "reconstruction")


def learning_curves(curves: dict[str, pd.DataFrame], kept: dict[str, int] | None = None) -> Figure:
    """A column for each title, with losses above metrics. Several networks in one table each get their lines."""
    across = min(len(curves), 3)
    figure, axes = panels(2 * across * -(-len(curves) // across), 1.55 if across > 1 else 2.2, columns=max(across, 2))
    used = []
    for number, (title, table) in enumerate(curves.items()):
        first = 2 * across * (number // across) + number % across
        losses, metrics = axes[first], axes[first + across]
        losses.set_title(label(title))
        for ax, names in ((losses, _LOSSES), (metrics, [name for name in NAMES if name not in _LOSSES])):
            _draw(ax, table, [name for name in names if name in table and (table[name] != "").any()])
            if kept:
                ax.axvline(kept[title], color=GREY, linewidth=0.8, label="Epoch kept")
        losses.set_ylim(bottom=0)
        metrics.set(xlabel="Epoch", ylim=(-0.03, 1.03))
        used += [losses, metrics]
    for ax in set(axes) - set(used):
        ax.remove()
    legend_below(figure)
    return figure


def fine_tuning(curves: pd.DataFrame) -> Figure:
    return learning_curves({str(name): rows for name, rows in curves.groupby("biomarker", sort=False)})


def _draw(ax: Axes, table: pd.DataFrame, names: list[str]) -> None:
    for _, rows in table.groupby("network") if "network" in table else [(None, table)]:
        for name in names:
            colour, marker, dashes = style(list(NAMES).index(name) - (name in ("auc", "trr")))
            x, y = numbers(rows["epoch"]), numbers(rows[name])
            ax.plot(x, y, color=colour, marker=marker, linestyle=dashes, markersize=2.5, label=NAMES[name])
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
