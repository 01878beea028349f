"""The figures of a reader study."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from validation.drawing import GREY, INK, PALE, label, legend_below, panels, style
from validation.drawing.intervals import draw_estimates
from validation.protocol.criteria import Measure
from validation.studies.readers.protocol import ReadersProtocol
from validation.studies.readers.results import OwnResult, ReadResults, Sides
from validation.wording import metric_name

FEWEST_CASES, FEWEST_READERS = 20, 3
"""The interval of a smaller group would leave no room for the others."""
_ARMS = {"control": ("Control arm", 1), "test": ("Test arm", 0), "only": ("", 0)}


def readers(protocol: ReadersProtocol, name: str, results: ReadResults, key: str) -> Figure:
    """Each reader in each arm, and beside that the difference."""
    rows = {**results.by_reader[key], "Mean of readers ": _as_own(results.metrics[key])}
    return _forest(protocol, name, key, list(rows.items()))


def groups(protocol: ReadersProtocol, name: str, results: ReadResults, key: str) -> Figure:
    """The same for the groups that are large enough."""
    rows = [
        (f"{factor}: {group}", _as_own(found.metrics[key]))
        for factors in (results.case_groups, results.reader_groups)
        for factor, by_group in factors.items()
        for group, found in by_group.items()
        if found.cases >= FEWEST_CASES and found.readers >= FEWEST_READERS
    ]
    return _forest(protocol, name, key, [*rows[:60], ("All readers and cases", _as_own(results.metrics[key]))])


def _as_own(found: Sides) -> OwnResult:
    sides = {role: side.estimate for role, side in found.sides.items()}
    return OwnResult(sides=sides, difference=found.difference and found.difference.estimate)


def _forest(protocol: ReadersProtocol, name: str, key: str, rows: list[tuple[str, OwnResult]]) -> Figure:
    """The last row sums up the others."""
    biomarker, places = protocol.biomarkers[name], np.arange(len(rows))
    measure, two = biomarker.measures[key.partition(":")[0]], protocol.reads.two_arms
    figure, axes = panels(1 + two, min(0.9 + 0.19 * len(rows), 8.6), sharey=True)
    for role, offset in zip(protocol.roles, (-0.17, 0.17) if two else (0,), strict=True):
        text, number = _ARMS[role]
        draw_estimates(axes[0], list(places + offset), [own.sides[role] for _, own in rows], style(number), label=text)
    title = metric_name(key, biomarker.gold_standard) + (f" ({measure.unit})" if measure.unit else "")
    axes[0].set(title=label(title[:1].upper() + title[1:], 44), ylim=(len(rows) - 0.5, -0.5))
    axes[0].set_yticks(places, [label(text, 200)[:34] for text, _ in rows])
    if two:
        axes[1].axvline(0, color=GREY, linewidth=0.6)
        draw_estimates(axes[1], list(places), [own.difference for _, own in rows if own.difference], style(4))
        axes[1].set_title("Test arm minus control arm")
        for criterion in protocol.margins:
            if (criterion.biomarker, criterion.key, protocol.question(criterion)) == (name, key, "arms"):
                margins = [limit for limit in criterion.as_limit(measure).limits if limit is not None]
                axes[1].plot(
                    margins, places[[-1] * len(margins)], "|", color=INK, markersize=11, mew=1.8, label="Margin"
                )
    for ax in axes:
        _finish(ax, measure, len(rows) - 1)
    legend_below(figure)
    return figure


def _finish(ax: Axes, measure: Measure, last: int) -> None:
    ax.axhspan(last - 0.5, last + 0.5, color=PALE, linewidth=0, zorder=0)
    ax.locator_params("x", nbins=6)
    ax.grid(axis="x")
    if measure.form == "share":
        ax.xaxis.set_major_formatter(lambda share, _: f"{round(100 * share, 6):g}%".replace("-", "−"))
