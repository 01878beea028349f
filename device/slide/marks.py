"""Tells tissue from marks on the glass: ink of any colour, smears, bubbles and the coverslip's edge.

Tissue has detail in every direction. A mark is smooth, but for its outline.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from device.types import Pixels

STAINED = 215
"""A pixel is stained if any of its colours is darker than this."""
CELL = 32
"""Detail is judged in squares of so many pixels a side."""
_MIN_DETAIL = 1.5
"""Grey levels over 8 pixels."""
_OUTLINE = 0.15
"""The part of the slope across an outline that passes for detail along it, because it curves."""
_SECOND_DYE = 1.3
"""Grey levels by which the colours of two dyes stray from any one dye's."""


def detailed_cells(quarter: Pixels) -> NDArray[np.bool_]:
    """Tiles x rows x columns, from grey tiles at a quarter of their size, which averages noise away.

    Detail is how much the slope of brightness varies, in the direction where it varies least.
    """
    cell = min(CELL // 4, quarter.shape[1])
    count, cells = len(quarter), quarter.shape[1] // cell
    grey = quarter[:, : cells * cell, : cells * cell].astype(np.float32)

    def mean(values: NDArray[np.floating]) -> NDArray[np.floating]:
        weights = np.ones(cell, np.float32)  # sums of these small whole numbers are exact in any order
        sums = weights @ (values.reshape(-1, cell) @ weights).reshape(count * cells, cell, cells)
        return np.asarray(sums.reshape(count, cells, cells) / cell**2)

    down, across = _slopes(grey)
    mean_down, mean_across = mean(down), mean(across)
    vertical, horizontal = mean(down * down) - mean_down**2, mean(across * across) - mean_across**2
    joint = mean(down * across) - mean_down * mean_across
    middle, spread = (vertical + horizontal) / 2, np.hypot((vertical - horizontal) / 2, joint)
    least, steepest = np.sqrt(np.maximum([middle - spread, middle + spread + mean_down**2 + mean_across**2], 0))
    outline = _OUTLINE if cells > 1 else 0  # or a tile of one cell would be lost wherever it holds the tissue's edge
    return np.asarray(least - outline * steepest >= _MIN_DETAIL)


def is_blurred_tissue(tile: Pixels, detailed: NDArray[np.bool_]) -> bool:
    """Tissue far out of focus is as smooth as ink. But it has the hues of H&E, and two dyes that vary separately."""
    side = min(len(detailed) * CELL, len(tile))
    parts = 1 if len(detailed) > 4 else 2  # a small tile has too few cells to fit a curve to
    smooth = ~detailed.repeat(parts, axis=0).repeat(parts, axis=1)
    blocks = cv2.resize(tile[:side, :side].astype(np.float32), smooth.shape, interpolation=cv2.INTER_AREA)
    colours = blocks[smooth].astype(np.float64)
    red, green, blue = colours[colours.min(axis=1) < STAINED].T
    if not len(green) or np.mean((green < red) & (blue - green > 0.15 * (255 - green))) < 0.8:
        return False
    # With one dye, a colour follows from its brightness.
    powers = np.vander(colours.mean(axis=1) / 255, 4)
    strays = colours - powers @ np.linalg.lstsq(powers, colours)[0]
    return bool(np.sqrt((strays**2).sum(axis=1).mean()) > _SECOND_DYE)


def _slopes(grey: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Down and across, over two pixels. A tile's first and last rows borrow from within, not from the next tile."""
    tall = grey.reshape(-1, grey.shape[2])
    down, across = (
        np.asarray(cv2.Sobel(tall, -1, *order, ksize=1), np.float32).reshape(grey.shape) for order in ((0, 1), (1, 0))
    )
    down[:, 0], down[:, -1] = down[:, 1], down[:, -2]
    across[..., 0], across[..., -1] = across[..., 1], across[..., -2]
    return down, across
