"""The figures of binary biomarkers' scores, with a panel for each."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.ticker import MaxNLocator

from validation.drawing import BLUE, GREY, INK, ORANGE, PALE, Style, style
from validation.drawing.curves import roc_labels
from validation.drawing.plain import PlainPanels
from validation.endpoints.binary.results import BinaryResults
from validation.wording import metric_name

Biomarkers = Mapping[str, BinaryResults]
_PERCENT = {0: "0%", 0.5: "50%", 1: "100%"}


def histograms(biomarkers: Biomarkers, counted: str = "Test cases") -> PlainPanels:
    figure = PlainPanels(list(biomarkers), "Score", counted, legend=True)
    for axes, results in zip(figure.axes, biomarkers.values(), strict=True):
        if not (counts := results.histogram):
            continue
        edges, places = counts.edges, np.linspace(0, 1, len(counts.edges))
        negative, positive = results.thresholds.negative, results.thresholds.positive
        low = 0 if negative is None else np.interp(negative, edges, places)
        high = 1 if positive is None else np.interp(positive, edges, places)
        figure.shapes([axes.at([low, low, high, high], [0, 1, 1, 0])], PALE)
        levels = MaxNLocator(4, integer=True).tick_values(0, max(*counts.positive, *counts.negative))
        positives, negatives = (
            axes.at(np.repeat(places, 2), np.r_[0, np.repeat(cases, 2), 0] / levels[-1])
            for cases in (counts.positive, counts.negative)
        )
        figure.shapes([positives], ORANGE)
        figure.lines([negatives], BLUE, 1.2)
        scores = {place: f"{np.interp(place, places, edges):.3g}".replace("-", "−") for place in (0, 0.5, 1)}
        figure.frame(axes, scores, {level / levels[-1]: f"{level:.0f}" for level in levels})
    looks = {"Indeterminate": PALE, "Reference positive": ORANGE, "Reference negative": BLUE}
    figure.legend({text: Style(colour, "s", "-") for text, colour in looks.items()}, hollow="Reference negative")
    return figure


def roc(biomarkers: Biomarkers, gold_standard: bool = True) -> PlainPanels:
    figure = PlainPanels(list(biomarkers), *roc_labels(gold_standard))
    for axes, results in zip(figure.axes, biomarkers.values(), strict=True):
        figure.frame(axes, _PERCENT, _PERCENT)
        figure.lines([axes.at([0, 1], [0, 1])], GREY, 0.4)
        if results.roc:
            figure.lines([axes.at(*zip(*results.roc, strict=True))], BLUE, 1.2)
            figure.text(axes.left + axes.width, axes.bottom - 6, f"AUC {results.metrics['auc'].value:.3f}", "end")
    return figure


def trade_off(biomarkers: Biomarkers, gold_standard: bool = True) -> PlainPanels:
    accuracy, ring = metric_name("accuracy", gold_standard).capitalize(), Style(INK, "o", "-")
    figure = PlainPanels(list(biomarkers), "Test replacement rate", accuracy, legend=True)
    for axes, results in zip(figure.axes, biomarkers.values(), strict=True):
        result = results.metrics["trr"].value, results.metrics["accuracy"].value
        series = {
            "fitted": [pair.fitted for pair in results.trade_off],
            "joined": [point for pair in results.trade_off if pair.tested for point in (pair.fitted, pair.tested)],
            "result": [] if None in result else [result],
        }
        values = {key: np.array(points, dtype=float).reshape(-1, 2) for key, points in series.items()}
        least = math.floor(10 * min(each[:, 1].min(initial=0.7) for each in values.values())) / 10
        fitted, joined, own = (axes.at(each[:, 0], (each[:, 1] - least) / (1 - least)) for each in values.values())
        figure.frame(axes, _PERCENT, {place: f"{least + place * (1 - least):.0%}" for place in _PERCENT})
        figure.lines(joined.reshape(-1, 2, 2), GREY, 0.5)
        figure.marks(joined[1::2], style(1))
        figure.lines([fitted] if len(fitted) else [], BLUE, 1.2)
        figure.marks(fitted, style(0))
        figure.marks(own, ring, "none", 3)
    entries = {"Best pair on the threshold set": style(0), "Same pair on the test set": style(1), "This study": ring}
    figure.legend(entries, hollow="This study")
    return figure
