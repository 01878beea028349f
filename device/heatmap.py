"""A biomarker's tile scores, drawn over the slide."""

from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont

from device.errors import InputError
from device.slide import open_slide
from device.types import Pixels, SlideResult

_RAMP = np.array([[33, 102, 172], [146, 197, 222], [250, 240, 170], [244, 145, 100], [178, 24, 43]])
"""Blue through pale yellow to red: distinct from the grey tissue beneath, and to the colour-blind."""
_OPACITY = 0.75
_MIN_WIDTH, _FOOTER, _MARGIN, _BAR = 560, 84, 16, 240
_INK = (40, 40, 40)
_FONT = "matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"
"""Pillow's own font has no accents and no Greek."""


def colours(scores: ArrayLike) -> Pixels:
    """The colour of each score from 0 to 1."""
    values, stops = np.asarray(scores, dtype=np.float64), np.linspace(0, 1, len(_RAMP))
    return np.stack([np.interp(values, stops, channel) for channel in _RAMP.T], axis=-1).round().astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Backdrop:
    """A slide's thumbnail in grey, on which any number of heatmaps can be painted."""

    grey: NDArray[np.uint8]
    scale: float
    """Its pixels for each level-0 pixel."""


def backdrop(slide: str | Path, max_side: int = 1600) -> Backdrop:
    with open_slide(slide) as opened:
        grey = Image.fromarray(opened.thumbnail(max_side)).convert("L")
        return Backdrop(np.asarray(grey), max(grey.size) / max(opened.width, opened.height))


def heatmap(slide: str | Path, result: SlideResult, biomarker: str) -> Image.Image:
    return paint(backdrop(slide), result, biomarker)


def paint(backdrop: Backdrop, result: SlideResult, biomarker: str) -> Image.Image:
    """The slide in grey with its scored tiles in colour, above a legend that gives the call."""
    tiles = result.tile_scores
    if tiles is None or biomarker not in tiles.scores:
        raise InputError(f'{result.slide} has no tile scores for "{biomarker}".')
    picture, scale = np.dstack([backdrop.grey] * 3), backdrop.scale
    scored = ~np.isnan(tiles.scores[biomarker])
    starts = np.rint(tiles.xy[scored] * scale).astype(int)
    stops = np.maximum(np.rint((tiles.xy[scored] + tiles.side) * scale).astype(int), starts + 1)
    tint = picture.copy()
    for (left, top), (right, bottom), colour in zip(
        starts, stops, colours(tiles.scores[biomarker][scored]), strict=True
    ):
        tint[top:bottom, left:right] = colour
    return _with_legend(Image.blend(Image.fromarray(picture), Image.fromarray(tint), _OPACITY), result, biomarker)


def _with_legend(picture: Image.Image, result: SlideResult, biomarker: str) -> Image.Image:
    called = result.biomarkers[biomarker]
    font = ImageFont.truetype(str(distribution("matplotlib").locate_file(_FONT)), 15)
    caption = f"{biomarker}: {called.call.replace('_', ' ')}"
    if called.score is not None:
        caption += f", score {called.score:.3f} from {called.tiles:,} tiles"
    caption += " (early call)" * bool(called.interval) + " (synthetic model)" * result.synthetic
    width = max(picture.width, _MIN_WIDTH, min(round(font.getlength(caption)) + 2 * _MARGIN, 1600))
    page = Image.new("RGB", (width, picture.height + _FOOTER), "white")
    page.paste(picture, ((width - picture.width) // 2, 0))
    draw, top = ImageDraw.Draw(page), picture.height + _MARGIN
    draw.text((_MARGIN, top), caption, _INK, font)
    low, top = "Tile score: negative 0", top + 32
    left = _MARGIN + round(font.getlength(low)) + 8
    draw.text((_MARGIN, top), low, _INK, font)
    page.paste(Image.fromarray(colours(np.tile(np.linspace(0, 1, _BAR), (18, 1)))), (left, top + 1))
    draw.text((left + _BAR + 8, top), "1 positive", _INK, font)
    return page
