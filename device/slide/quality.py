"""Which tiles are fit to score, and whether the slide as a whole is."""

from enum import IntEnum

import cv2
import numpy as np
from numpy.typing import NDArray

from device.settings import Preprocessing, Quality
from device.types import Pixels, Reason, Refusal, TileCounts

Verdicts = NDArray[np.int8]

STAINED = 215
"""A pixel is stained if any of its colours is darker than this."""
_NOISE = 4.0
"""Grey levels added to the coarse detail, so that compression noise on a smooth tile does not pass for focus."""


class Verdict(IntEnum):
    """The fields of TileCounts."""

    CORRUPT = 0
    BACKGROUND = 1
    PEN = 2
    BLURRED = 3
    NOT_TUMOUR = 4
    USABLE = 5


def check_tiles(pixels: Pixels, limits: Quality) -> Verdicts:
    count, size = pixels.shape[:2]
    # OpenCV takes the batch as one tall picture: far fewer calls, each without Python's lock.
    grey = cv2.cvtColor(pixels.reshape(-1, size, 3), cv2.COLOR_RGB2GRAY).reshape(count, size, size)
    stained, ink = _colour_shares(pixels)
    return np.select(
        [
            (_deviation(_thinned(grey)) < limits.min_deviation) | (stained < limits.min_tissue),
            ink > limits.max_pen,
            focus(grey) < limits.min_focus,
        ],
        [Verdict.BACKGROUND, Verdict.PEN, Verdict.BLURRED],
        Verdict.USABLE,
    ).astype(np.int8)


def focus(grey: NDArray[np.generic]) -> NDArray[np.float64]:
    """Detail at 2 pixels over detail at 8. Blur removes the first and spares the second; contrast scales both."""
    count, side = len(grey), grey.shape[1] // 8 * 8
    tall = np.ascontiguousarray(grey[:, :side, :side], dtype=np.uint8).reshape(-1, side)

    def halve(picture: cv2.typing.MatLike) -> cv2.typing.MatLike:
        return cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    def detail(picture: cv2.typing.MatLike) -> NDArray[np.float64]:
        edges = cv2.Laplacian(picture, cv2.CV_32F).reshape(count, picture.shape[1], -1)
        return _deviation(edges[:, 1:-1])  # the first and last rows have seen the neighbouring tile

    fine = halve(tall)
    return detail(fine) / (detail(halve(halve(fine))) + _NOISE)


def he_share(pixels: Pixels) -> float:
    """The share of stained pixels that absorb green most, as haematoxylin and eosin both do."""
    red, green, blue = np.moveaxis(pixels, -1, 0)
    stained = np.minimum(np.minimum(red, green), blue) < STAINED
    return float(((green < red) & (green < blue))[stained].mean()) if stained.any() else 0.0


def count_tiles(verdicts: Verdicts) -> TileCounts:
    totals = np.bincount(verdicts, minlength=len(Verdict))
    return TileCounts(**{verdict.name.lower(): int(totals[verdict]) for verdict in Verdict})


def require_fit(counts: TileCounts, settings: Preprocessing) -> None:
    """Refuse a slide whose tiles, all told, cannot carry a result."""
    limits, minimum = settings.quality, settings.tiles.minimum
    sharp = counts.not_tumour + counts.usable
    tissue = sharp + counts.blurred
    marked = tissue + counts.pen + counts.corrupt
    if counts.corrupt > limits.max_corrupt * marked:
        reason = Reason.CORRUPT
        message = f"{counts.corrupt:,} of {marked:,} tiles cannot be decoded; the limit is {limits.max_corrupt:.0%}."
    elif not marked and counts.background:
        reason, message = Reason.BLANK, "The slide is blank: no tile holds enough tissue."
    elif tissue < min(minimum, counts.pen):
        reason = Reason.NOT_HE
        message = f"{counts.pen:,} of {marked:,} tiles are black, blue or green: ink, or a stain that is not H&E."
    elif counts.blurred > limits.max_blurred * tissue:
        reason = Reason.OUT_OF_FOCUS
        message = f"{counts.blurred:,} of {tissue:,} tissue tiles are blurred; the limit is {limits.max_blurred:.0%}."
    elif sharp < minimum:
        reason, message = Reason.TOO_FEW_TILES, f"Too few tiles are usable: {sharp:,}, and the minimum is {minimum:,}."
    elif counts.usable < minimum:
        reason = Reason.TOO_LITTLE_TUMOUR
        message = f"Too few tiles are tumour: {counts.usable:,} of {sharp:,}, and the minimum is {minimum:,}."
    else:
        return
    raise Refusal(reason, message, counts)


def thinned(pixels: Pixels) -> Pixels:
    """About 64 x 64 of each tile's pixels, unblended, which is plenty for a share or a percentile."""
    return np.ascontiguousarray(_thinned(pixels), dtype=np.uint8)


def _thinned(tiles: NDArray[np.generic]) -> NDArray[np.generic]:
    stride = max(tiles.shape[1] // 64, 1)
    return tiles[:, ::stride, ::stride]


def _colour_shares(pixels: Pixels) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    red, green, blue = (_thinned(pixels[..., colour]).astype(np.int16) for colour in range(3))
    darkest, lightest = np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
    # Neither stain passes much more green than red, or so much more blue; even the densest nucleus keeps some colour.
    ink = (green - red > 30) | ((blue - red > 90) & (blue > 3 * red)) | ((lightest < 70) & (lightest - darkest < 20))
    return (darkest < STAINED).mean(axis=(1, 2)), ink.mean(axis=(1, 2))


def _deviation(tiles: NDArray[np.generic]) -> NDArray[np.float64]:
    values = tiles.astype(np.float32, copy=False).reshape(len(tiles), -1)
    variance = np.einsum("ij,ij->i", values, values) / values.shape[1] - values.mean(axis=1) ** 2
    return np.asarray(np.sqrt(np.maximum(variance, 0)), dtype=np.float64)
