"""The picture by which a person judges an alignment."""

import cv2
import numpy as np
from PIL import Image

from validation.develop.alignment.pictures import Pixels, Stained
from validation.develop.alignment.transforms import Matrix, Points, apply, invert

SIDE = 900
SQUARES = 8


def overlay(fixed: Stained, moving: Stained, matrix: Matrix, confirmed: Points) -> Image.Image:
    """Left, FIXED in magenta and MOVING in green, grey where they coincide. Right, a chequerboard of the two.

    Blue rings mark the confirmed patches.
    """
    canvas = fixed.colour.reduced(max(fixed.colour.size) / SIDE)
    frames = ((fixed, canvas.frame), (moving, invert(matrix) @ canvas.frame))
    first, second = (_paleness(part.stain.seen_in(frame, canvas.size, outside=0)) for part, frame in frames)
    blend = np.dstack([second, first, second])
    for x, y in apply(invert(canvas.frame), confirmed).astype(int).tolist():
        cv2.circle(blend, (x, y), 4, (0, 70, 255), 2, cv2.LINE_AA)

    rows, columns = np.indices(first.shape) * SQUARES // max(canvas.size)
    moved = moving.colour.seen_in(frames[1][1], canvas.size, outside=255)
    board = np.where(((rows + columns) % 2 == 0)[..., None], canvas.pixels, moved)
    return Image.fromarray(np.hstack([blend, np.full_like(board[:, :8], 255), board]))


def _paleness(stain: Pixels) -> Pixels:
    """Each stain stretched over the same range, so that a faint one shows as well as a strong one."""
    low, high = np.percentile(stain, [5, 99.5])
    return np.asarray(255 * np.clip((high - stain) / (high - low + 1e-6), 0, 1), dtype=np.uint8)
