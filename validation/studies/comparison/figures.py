"""The figure of a comparison that does not depend on its endpoints."""

import numpy as np
from matplotlib.figure import Figure

from validation.drawing import GREY, INK, label, legend_below, panels, style
from validation.drawing.intervals import draw_estimates
from validation.studies.comparison.protocol import ComparisonProtocol
from validation.studies.comparison.results import ComparedResults
from validation.wording import metric_name


def drawn(protocol: ComparisonProtocol, name: str, results: ComparedResults) -> list[str]:
    """The metrics that can share an axis: those that have a difference, and no unit of their own."""
    measures = protocol.biomarkers[name].measures
    found = [pair for against in results.baselines.values() for pair in against.differences.items()]
    keys = dict.fromkeys(key for key, pair in found if pair.difference.value is not None)
    shown = protocol.biomarkers[name].reported(name, keys, protocol.acceptance)
    return [key for key in shown if measures[key.partition(":")[0]].form != "quantity"]


def differences(protocol: ComparisonProtocol, name: str, results: ComparedResults) -> Figure:
    """A panel for each baseline, with a row for each metric and a mark at each margin."""
    biomarker, keys = protocol.biomarkers[name], drawn(protocol, name, results)
    measures = {key: biomarker.measures[key.partition(":")[0]] for key in keys}
    figure, axes = panels(len(results.baselines), 0.95 + 0.19 * len(keys), sharex=True, sharey=True)
    for number, (ax, (role, against)) in enumerate(zip(axes, results.baselines.items(), strict=True), 1):
        ax.axvline(0, color=GREY, linewidth=0.6)
        if found := {keys.index(key): pair.difference for key, pair in against.differences.items() if key in keys}:
            draw_estimates(ax, list(found), list(found.values()), style(number))
        for criterion in protocol.acceptance:
            if criterion.biomarker == name and criterion.key in keys and role in protocol.rivals(criterion):
                margins = [limit for limit in criterion.as_limit(measures[criterion.key]).limits if limit is not None]
                rows = [keys.index(criterion.key)] * len(margins)
                ax.plot(margins, rows, "|", color=INK, markersize=10, markeredgewidth=1.8, label="Margin")
        ax.set(title=label(f"Candidate minus {role}", 34), ylim=(len(keys) - 0.4, -0.6))
        ax.locator_params("x", nbins=6)
        ax.grid(axis="y")
    names = [
        metric_name(key, biomarker.gold_standard) + (" (less is better)" if measure.better == "lower" else "")
        for key, measure in measures.items()
    ]
    axes[0].set_yticks(np.arange(len(keys)), [label(name, 60) for name in names])
    legend_below(figure)
    return figure
