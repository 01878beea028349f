"""The figures of a clinical study that do not depend on its endpoints."""

from __future__ import annotations

from typing import TYPE_CHECKING

from matplotlib.ticker import MaxNLocator

from validation.analysis.slides import SlideQuality
from validation.drawing import BLUE, panels
from validation.drawing.learning import fine_tuning

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["fine_tuning", "quality"]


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
