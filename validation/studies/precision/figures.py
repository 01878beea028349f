"""The figures of a precision study."""

import numpy as np
from matplotlib.figure import Figure

from validation.drawing import PALE, legend_below, panels, style
from validation.endpoints.precision import Repeatability

MOST_CASES = 300


def cases(results: Repeatability) -> Figure:
    """Each case's range of scores against the grey zone. Of very many cases, an even selection."""
    figure, (ax,) = panels(1, 2.5, columns=1)
    scored = [case for case in results.cases if case.mean is not None]
    shown = list(enumerate(scored, 1))[:: 1 + len(scored) // MOST_CASES]
    texts = (
        ("", "A scan had no result")
        if "" in results.calls
        else ("The same call every time", "Different or missing calls")
    )
    for number, (steady, text) in enumerate(zip((True, False), texts, strict=True)):
        rows = [(at, case.lowest, case.mean, case.highest) for at, case in shown if (len(case.calls) == 1) == steady]
        if rows:
            (place, lowest, mean, highest), look = np.array(rows).T, style(number)
            ax.vlines(place, lowest, highest, color=look.colour, linewidth=1)
            ax.plot(place, mean, look.marker, color=look.colour, markersize=2.6, label=text)
    (low, high), (negative, positive) = ax.get_ylim(), (results.thresholds.negative, results.thresholds.positive)
    if (negative, positive) != (None, None):
        zone = low if negative is None else negative, high if positive is None else positive
        ax.axhspan(*zone, color=PALE, linewidth=0, zorder=0, label="Indeterminate")
    ax.set(xlabel="Cases, by mean score", ylabel="Score", xticks=[])
    legend_below(figure)
    return figure
