"""The figures of a precision study."""

import numpy as np
from matplotlib.figure import Figure

from validation.analysis.numbers import metric_name
from validation.drawing import PALE, as_percent, label, legend_below, panels, style
from validation.drawing.intervals import draw_estimates
from validation.stats.agreement import AgreementMetric
from validation.studies.precision.results import BiomarkerResults

MOST_CASES = 300
SHOWN: tuple[AgreementMetric, ...] = ("agreement", "positive_agreement", "negative_agreement")


def cases(results: BiomarkerResults) -> Figure:
    """Each case's range of scores against the grey zone. Of very many cases, an even selection."""
    figure, (ax,) = panels(1, 2.5, columns=1)
    scored = [case for case in results.cases if case.mean is not None]
    shown = list(enumerate(scored, 1))[:: 1 + len(scored) // MOST_CASES]
    for number, (steady, text) in enumerate({True: "The same call every time", False: "Different calls"}.items()):
        rows = [(at, case.lowest, case.mean, case.highest) for at, case in shown if (len(case.calls) == 1) == steady]
        if rows:
            (place, lowest, mean, highest), look = np.array(rows).T, style(number)
            ax.vlines(place, lowest, highest, color=look.colour, linewidth=1)
            ax.plot(place, mean, look.marker, color=look.colour, markersize=2.6, label=text)
    (low, high), (negative, positive) = ax.get_ylim(), (results.thresholds.negative, results.thresholds.positive)
    zone = low if negative is None else negative, high if positive is None else positive
    ax.axhspan(*zone, color=PALE, linewidth=0, zorder=0, label="Indeterminate")
    ax.set(xlabel="Cases, by mean score", ylabel="Score", xticks=[])
    legend_below(figure)
    return figure


def agreement(results: BiomarkerResults) -> Figure:
    kinds = {across: found for across, found in results.across.items() if found.pairs}
    figure, axes = panels(len(SHOWN), 0.6 + 0.22 * len(kinds), sharex=True, sharey=True)
    for ax, metric in zip(axes, SHOWN, strict=True):
        draw_estimates(ax, range(len(kinds)), [found.metrics[metric] for found in kinds.values()], style(0))
        ax.set(title=metric_name(metric).capitalize(), ylim=(len(kinds) - 0.5, -0.5))
        ax.grid(axis="x")
    axes[0].set_xlim(min(axes[0].get_xlim()[0], 0.8), 1.01)
    axes[0].locator_params("x", nbins=4, steps=[1, 2, 5, 10])
    axes[0].set_yticks(range(len(kinds)), [label(across) for across in kinds])
    as_percent(axes[0].xaxis)
    return figure
