"""The figures of a robustness study."""

from itertools import groupby

import numpy as np
from matplotlib.figure import Figure

from validation.drawing import as_percent, legend_below, panels, style
from validation.drawing.intervals import draw_estimates
from validation.studies.robustness.protocol import RobustnessMetric
from validation.studies.robustness.results import Steadiness

SHOWN: dict[RobustnessMetric, str] = {
    "flip_rate": "Another call",
    "new_error_rate": "A new wrong call",
    "no_result_rate": "No result",
}
AXES = {
    "stain_shift": "Haematoxylin up, eosin down",
    "brightness": "Change in brightness",
    "blur": "Sigma in pixels",
    "jpeg": "Quality",
    "resolution_error": "Error in µm per pixel",
}


def rates(results: Steadiness) -> Figure:
    """A panel for each alteration. Levels are spaced evenly, whatever their values."""
    groups = {name: list(outcomes) for name, outcomes in groupby(results.outcomes, lambda outcome: outcome.alteration)}
    figure, axes = panels(len(groups), 1.85, sharey=True)
    for ax, (alteration, outcomes) in zip(axes, groups.items(), strict=True):
        places = np.arange(len(outcomes))
        for number, (metric, text) in enumerate(SHOWN.items()):
            estimates = [outcome.metrics[metric] for outcome in outcomes]
            draw_estimates(ax, (places + 0.17 * (number - 1)).tolist(), estimates, style(number), True, label=text)
        ax.set_xticks(places, [f"{outcome.level:g}".replace("-", "−") for outcome in outcomes])
        ax.set(title=alteration.replace("_", " ").capitalize().replace("Jpeg", "JPEG"), xlabel=AXES[alteration])
        ax.set_xlim(-0.5, len(outcomes) - 0.5)
        ax.grid(axis="y")
    axes[0].set_ylabel("Share of slides")
    as_percent(axes[0].yaxis)
    legend_below(figure)
    return figure
