"""The figure of a suite."""

from matplotlib.figure import Figure

from validation.analysis.criteria import Judgement
from validation.analysis.numbers import form, is_share
from validation.drawing import INK, as_percent, label, legend_below, panels, style
from validation.drawing.intervals import draw_estimates

MOST_CRITERIA = 45


def shares(criteria: list[Judgement]) -> list[Judgement]:
    """The criteria that can share an axis, and fit a page."""
    return [line for line in criteria if is_share(form(line)) and line.estimate.value is not None][:MOST_CRITERIA]


def margins(criteria: list[Judgement]) -> Figure:
    """Each criterion's estimate and interval beside its limit."""
    figure, (ax,) = panels(1, 0.8 + 0.17 * len(criteria), columns=1)
    for number, (passed, text) in enumerate({True: "Met", False: "Not met"}.items()):
        if rows := [row for row, line in enumerate(criteria) if line.passed == passed]:
            draw_estimates(ax, rows, [criteria[row].estimate for row in rows], style(number), label=text)
    limits = [line.limit for line in criteria]
    ax.plot(limits, range(len(criteria)), "|", color=INK, markersize=9, markeredgewidth=1.6, label="Limit")
    ax.set_yticks(range(len(criteria)), [label(line.id, 40) for line in criteria])
    ax.set_ylim(len(criteria) - 0.4, -0.6)
    ax.grid(axis="y")
    as_percent(ax.xaxis)
    legend_below(figure)
    return figure
