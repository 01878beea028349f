"""What a robustness study does to a tile's pixels. Each function takes a level and the tile."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np
import simplejpeg  # type: ignore[import-untyped]

from device.files import sha256
from device.types import Alter, Pixels
from validation.stats.estimate import Floats
from validation.studies.robustness.protocol import Condition

VERSION = sha256(Path(__file__))
"""Part of the name under which altered scores are cached, so that a change here scores the slides again."""

# The optical densities of haematoxylin and eosin (Ruifrok and Johnston, 2001), and what is left over.
_STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
_BASIS = np.vstack([_STAINS, np.cross(*_STAINS)])


def stain_shift(level: float, tile: Pixels) -> Pixels:
    shift = np.linalg.inv(_BASIS) @ np.diag([1 + level, 1 - level, 1]) @ _BASIS
    density = np.log(256 / np.arange(1, 257))[tile]
    return _pixels(256 * np.exp(-density @ shift) - 1)


def brightness(level: float, tile: Pixels) -> Pixels:
    return _pixels(tile.astype(np.float64) * (1 + level))


def blur(level: float, tile: Pixels) -> Pixels:
    return np.asarray(cv2.GaussianBlur(tile, (0, 0), level))


def jpeg(level: float, tile: Pixels) -> Pixels:
    encoded = simplejpeg.encode_jpeg(np.ascontiguousarray(tile), int(level), colorsubsampling="420")
    return np.asarray(simplejpeg.decode_jpeg(encoded))


def resolution_error(level: float, tile: Pixels) -> Pixels:
    """Only to show in the report how the error looks. The study states the wrong resolution for the whole slide."""
    zoom = cv2.getRotationMatrix2D((len(tile) / 2, len(tile) / 2), 0, 1 + level)
    return np.asarray(cv2.warpAffine(tile, zoom, tile.shape[:2], borderMode=cv2.BORDER_REFLECT))


def _pixels(values: Floats) -> Pixels:
    return values.round().clip(0, 255).astype(np.uint8)


def alter_for(condition: Condition) -> Alter:
    """Picklable, so that a cluster can run it."""
    functions = {function.__name__: function for function in (stain_shift, brightness, blur, jpeg, resolution_error)}
    return partial(functions[condition.alteration], condition.level)
