"""The figures of a comparison."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from validation.analysis.numbers import metric_name
from validation.drawing import GREY, INK, label, legend_below, panels, style
from validation.drawing.intervals import draw_estimates
from validation.stats.metrics import METRICS
from validation.studies.clinical.protocol import ERROR_RATES
from validation.studies.comparison.protocol import ComparisonProtocol
from validation.studies.comparison.results import BiomarkerResults


def differences(protocol: ComparisonProtocol, name: str, results: BiomarkerResults) -> Figure:
    """A panel for each baseline, with a row for each metric and a mark at each margin."""
    metrics = [m for m in METRICS if any(m in against.differences for against in results.baselines.values())]
    figure, axes = panels(len(results.baselines), 0.95 + 0.19 * len(metrics), sharex=True, sharey=True)
    for number, (ax, (role, against)) in enumerate(zip(axes, results.baselines.items(), strict=True), 1):
        ax.axvline(0, color=GREY, linewidth=0.6)
        rows = [metrics.index(metric) for metric in against.differences]
        draw_estimates(ax, rows, [found.difference for found in against.differences.values()], style(number))
        for criterion in protocol.acceptance:
            if criterion.biomarker == name and role in protocol.rivals(criterion):
                place = criterion.as_limit.limit, metrics.index(criterion.metric)
                ax.plot(*place, "|", color=INK, markersize=10, markeredgewidth=1.8, label="Margin")
        ax.set(title=label(f"Candidate minus {role}", 34), ylim=(len(metrics) - 0.4, -0.6))
        ax.locator_params("x", nbins=6)
        ax.grid(axis="y")
    gold = protocol.biomarkers[name].gold_standard
    names = [metric_name(metric, gold) + (" (less is better)" if metric in ERROR_RATES else "") for metric in metrics]
    axes[0].set_yticks(np.arange(len(metrics)), names)
    legend_below(figure)
    return figure


def roc(biomarkers: Mapping[str, BiomarkerResults]) -> Figure:
    figure, axes = panels(len(biomarkers), 2.7)
    for ax, (name, results) in zip(axes, biomarkers.items(), strict=True):
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.5)
        for number, (role, device) in enumerate(results.devices.items()):
            look = style(number)
            ax.plot(*np.reshape(device.roc, (-1, 2)).T, color=look.colour, linestyle=look.dashes, label=label(role))
        ax.set(title=label(name), xlabel="False positive rate", xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    axes[0].set_ylabel("True positive rate")
    legend_below(figure)
    return figure
