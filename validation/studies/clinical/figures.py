"""The figures of a clinical study."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from validation.drawing import BLUE, GREY, INK, ORANGE, PALE, as_percent, label, legend_below, panels
from validation.drawing.curves import draw_roc
from validation.drawing.learning import fine_tuning
from validation.studies.clinical.results import BiomarkerResults, SlideQuality
from validation.studies.clinical.subgroup_figures import MOST_GROUPS, by_group, shares, violins

__all__ = ["MOST_GROUPS", "by_group", "fine_tuning", "histograms", "quality", "roc", "shares", "trade_off", "violins"]
Biomarkers = Mapping[str, BiomarkerResults]


def histograms(biomarkers: Biomarkers) -> Figure:
    figure, axes = panels(len(biomarkers), 2.3)
    for ax, (name, results) in zip(axes, biomarkers.items(), strict=True):
        ax.set(title=label(name), xlabel="Score")
        ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        if counts := results.histogram:
            low, high = counts.edges[0], counts.edges[-1]
            negative, positive = results.thresholds.negative, results.thresholds.positive
            zone = np.clip([low if negative is None else negative, high if positive is None else positive], low, high)
            ax.axvspan(*zone, color=PALE, linewidth=0, label="Indeterminate")
            ax.stairs(counts.positive, counts.edges, fill=True, color=ORANGE, label="Reference positive")
            ax.stairs(counts.negative, counts.edges, color=BLUE, linewidth=1.3, label="Reference negative")
            ax.margins(x=0.01)
    axes[0].set_ylabel("Test cases")
    legend_below(figure)
    return figure


def roc(biomarkers: Biomarkers) -> Figure:
    figure, axes = panels(len(biomarkers), 2.4)
    for ax, (name, results) in zip(axes, biomarkers.items(), strict=True):
        draw_roc(ax, name, results.roc, results.metrics["auc"].value)
    axes[0].set_ylabel("True positive rate")
    return figure


def trade_off(biomarkers: Biomarkers) -> Figure:
    figure, axes = panels(len(biomarkers), 2.5)
    for ax, (name, results) in zip(axes, biomarkers.items(), strict=True):
        for pair in results.trade_off:
            if pair.tested:
                ax.plot(*zip(pair.fitted, pair.tested, strict=True), color=GREY, linewidth=0.5)
                ax.plot(*pair.tested, "s", color=ORANGE, label="Same pair on the test set")
        if results.trade_off:
            fitted = [pair.fitted for pair in results.trade_off]
            ax.plot(*zip(*fitted, strict=True), "o-", color=BLUE, label="Best pair on the threshold set")
        trr, accuracy = results.metrics["trr"].value, results.metrics["accuracy"].value
        if trr and accuracy is not None:
            ax.plot(trr, accuracy, "o", markersize=9, fillstyle="none", color=INK, label="This study's result")
        ax.set(title=label(name), xlabel="TRR", xlim=(-0.04, 1.06), ylim=(min(ax.get_ylim()[0], 0.7), 1.02))
        ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        as_percent(ax.xaxis, ax.yaxis)
    axes[0].set_ylabel("Accuracy")
    legend_below(figure)
    return figure


def quality(slides: SlideQuality) -> Figure:
    figure, (tiles, usable) = panels(2, 1.9)
    bars = tiles.barh([kind.replace("_", " ") for kind in slides.tiles], list(slides.tiles.values()), color=BLUE)
    tiles.bar_label(bars, fmt="{:,.0f}", padding=3)
    tiles.set(title="What became of the tiles", xticks=[])
    tiles.margins(x=0.2)
    tiles.spines["bottom"].set_visible(False)
    usable.hist(slides.usable_per_slide, bins=20, color=BLUE)
    usable.set(title="Usable tiles per scored slide", xlabel="Tiles", ylabel="Slides")
    usable.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure
