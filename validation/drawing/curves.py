"""The ROC curve, as every kind of study draws it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from validation.drawing import BLUE, GREY, label

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_roc(ax: Axes, title: str, points: Sequence[tuple[float, float]], auc: float | None) -> None:
    ax.plot([0, 1], [0, 1], ":", color=GREY, linewidth=0.8)
    if points:
        ax.plot(*zip(*points, strict=True), color=BLUE)
        ax.text(0.97, 0.04, f"AUC {auc:.3f}", ha="right")
    ax.set(title=label(title), xlabel="False positive rate", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")


def roc_labels(gold_standard: bool) -> tuple[str, str]:
    return ("1 − specificity", "Sensitivity") if gold_standard else ("1 − negative agreement", "Positive agreement")


def label_roc(axes: Sequence[Axes], gold_standard: bool) -> None:
    across, up = roc_labels(gold_standard)
    for ax in axes:
        ax.set_xlabel(across)
    axes[0].set_ylabel(up)
