"""The figures of a monitoring study."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from validation.drawing import BLUE, GREY, INK, ORANGE, PALE, as_percent, label, legend_below, panels, style
from validation.studies.monitoring.results import Alarm, Chart, MonitoringResults

MOST_NAMED = 5
HIGHEST = 2
"""Evidence is drawn up to twice its limit, so that a large alarm does not flatten the other lines."""


def evidence(results: MonitoringResults, biomarker: str) -> Figure:
    """A panel for each signal, with a line for each group. Of many groups, those with most evidence are named."""
    charts = [chart for chart in results.charts if chart.biomarker == biomarker]
    signals = list(dict.fromkeys(chart.signal for chart in charts))
    by_evidence = dict.fromkeys(chart.group for chart in sorted(charts, key=lambda chart: -chart.evidence))
    named = sorted(list(by_evidence)[:MOST_NAMED])
    figure, axes = panels(len(signals), 1.75, columns=2)
    for ax, signal in zip(axes, signals, strict=True):
        own = [chart for chart in charts if chart.signal == signal]
        for chart in own:
            at, heights = _positions(chart), np.minimum([each.evidence for each in chart.stretches], HIGHEST)
            if chart.group in named:
                look, name = style(named.index(chart.group)), label(chart.group) or "All cases"
                ax.plot(at, heights, color=look.colour, linestyle=look.dashes, linewidth=1, label=name, marker=_dot(at))
            else:
                ax.plot(at, heights, color=GREY, alpha=0.4, linewidth=0.5, zorder=1, label="Other groups")
        ax.axhline(1, color=INK, linewidth=0.7, label="Limit")
        if raised := [each.position for each in results.alarms if (each.biomarker, each.signal) == (biomarker, signal)]:
            ax.plot(raised, np.ones(len(raised)), "X", color=INK, markersize=6, label="Alarm")
        top = min(HIGHEST, max(1.05, *(chart.evidence for chart in own)))
        ax.set(title=_title(own[0]), ylabel="Evidence", ylim=(0, 1.06 * top))
        as_percent(ax.yaxis)
        _by_case(ax, results.cases)
    legend_below(figure)
    return figure


def what_moved(results: MonitoringResults, alarms: Sequence[Alarm]) -> Figure:
    """A panel for each of these alarms, with the values themselves."""
    figure, axes = panels(len(alarms), 2.0, columns=2)
    for number, (ax, alarm) in enumerate(zip(axes, alarms, strict=True), 1):
        chart = next(each for each in results.charts if each.subject == alarm.subject)
        at, values = _positions(chart), np.array([each.value for each in chart.stretches])
        if not chart.events:
            low, high = np.array([each.quartiles for each in chart.stretches]).T
            ax.vlines(at, low, high, color=BLUE, linewidth=0.7, alpha=0.6, label="Middle half of their values")
        ax.plot(at, values, "o", color=BLUE, markersize=2.4, label="Consecutive cases")
        if alarm.before.value is not None:
            ax.axhline(alarm.before.value, color=GREY, linewidth=0.8, label="Before the change")
        if alarm.before.quartiles:
            ax.axhspan(*alarm.before.quartiles, color=PALE, linewidth=0, zorder=0, label="Middle half before it")
        ax.axvline(alarm.began.position, color=ORANGE, linestyle="--", label="The change seems to begin")
        ax.axvline(alarm.position, color=INK, linewidth=1, label="Alarm")
        ax.set_title(label(f"{number}. {alarm.biomarker} {alarm.signal_name}" + _at(alarm.group), 48))
        if chart.events:
            ax.yaxis.set_major_formatter(PercentFormatter(1))
        _by_case(ax, results.cases)
    legend_below(figure)
    return figure


def _positions(chart: Chart) -> list[int]:
    return [each.position for each in chart.stretches]


def _dot(positions: list[int]) -> str:
    """One point makes no line."""
    return "o" if len(positions) == 1 else ""


def _title(chart: Chart) -> str:
    return label(chart.signal_name[0].upper() + chart.signal_name[1:], 44)


def _at(group: str) -> str:
    return f", {group}" if group else ""


def _by_case(ax: Axes, cases: int) -> None:
    ax.set(xlabel="Case, in order", xlim=(0, 1.02 * cases))
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
