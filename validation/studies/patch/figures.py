"""Figures of a patch study."""

import pandas as pd
from matplotlib.figure import Figure

from validation.drawing import BLUE, ORANGE, legend_below, panels
from validation.drawing.curves import draw_roc
from validation.drawing.learning import learning_curves
from validation.studies.patch.results import PatchResults

TITLES = {"invasive": "Invasive against other", "biomarker": "Positive against negative"}


def roc(results: PatchResults) -> Figure:
    figure, axes = panels(len(results.tasks), 2.8)
    for ax, (name, task) in zip(axes, results.tasks.items(), strict=True):
        draw_roc(ax, TITLES[name], task.roc, task.metrics["auc"].value)
        sensitivity, specificity = task.metrics["sensitivity"].value, task.metrics["specificity"].value
        if sensitivity is not None and specificity is not None:
            ax.plot(1 - specificity, sensitivity, "s", color=ORANGE, label="The model's own cut")
    axes[0].set_ylabel("True positive rate")
    legend_below(figure)
    return figure


def learning(curves: pd.DataFrame, kept: list[int]) -> Figure:
    titles = [f"Network {number}" for number in curves["network"].unique()]
    tables = [rows for _, rows in curves.groupby("network", sort=False)]
    figure = learning_curves(dict(zip(titles, tables, strict=True)), dict(zip(titles, kept, strict=True)))
    figure.set_figheight(min(max(figure.get_figheight(), 2.2), 8.5))
    return figure


def second_stage(coefficients: list[float]) -> Figure:
    figure, [ax] = panels(1, 1.7)
    width = 1 / len(coefficients)
    ax.bar([width * (number + 0.5) for number in range(len(coefficients))], coefficients, 0.9 * width, color=BLUE)
    ax.set(xlabel="Patch score", ylabel="Coefficient", xlim=(0, 1))
    ax.grid(axis="y")
    return figure
