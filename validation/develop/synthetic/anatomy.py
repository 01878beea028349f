"""Where things lie in a block of synthetic tissue. Serial sections share this, but not their cells."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from shapely import Polygon

from validation.develop.annotations import Region
from validation.develop.synthetic.design import BIOMARKERS, Biomarker

Mask = NDArray[np.bool_]
Field = NDArray[np.float32]

TUMOUR_SHARE = 0.6
LYMPHOCYTE_SHARE = 0.25
SMALLEST_REGION = 64
"""Pixels. Nobody would outline less."""


@dataclass(frozen=True)
class Anatomy:
    tissue: Mask
    tumour: Mask
    lymphocytes: Mask
    """Lie in the stroma, whatever the biomarkers' status."""
    fat: Mask
    expressing: dict[Biomarker, Mask]

    @property
    def stroma(self) -> Mask:
        return self.tissue & ~self.tumour & ~self.lymphocytes


def smooth_noise(rng: np.random.Generator, side: int, grain: float) -> Field:
    """A random field of about unit variance whose features are `grain` pixels wide."""
    knots = round(side / grain) + 2
    coarse = rng.standard_normal((knots, knots), dtype=np.float32)
    return np.asarray(cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC), np.float32)


def draw_anatomy(rng: np.random.Generator, side: int, expressed: dict[Biomarker, float]) -> Anatomy:
    """`expressed` is the share of the tumour that expresses each biomarker."""

    def part(of: Mask, share: float, grain: float) -> Mask:
        if share in (0, 1):
            return of & bool(share)
        field = smooth_noise(rng, side, grain)
        return of & (field > np.quantile(field[::8, ::8][of[::8, ::8]], 1 - share))

    axis = np.linspace(-1, 1, side, dtype=np.float32)
    tissue = (axis[:, None] ** 4 + axis**4) ** 0.25 + 0.05 * smooth_noise(rng, side, side / 5) < 0.9
    tumour = part(tissue, TUMOUR_SHARE, 320)
    lymphocytes = part(tissue & ~tumour, LYMPHOCYTE_SHARE, 220)
    fat = part(tissue & ~tumour & ~lymphocytes, 0.06, 24)
    expressing = {name: part(tumour, expressed[name], 280) for name in BIOMARKERS}
    return Anatomy(tissue, tumour, lymphocytes, fat, expressing)


def outline(masks: dict[str, Mask]) -> list[Region]:
    """The masks as someone would draw them, holes included."""
    return [Region(label, polygon) for label, mask in masks.items() for polygon in _polygons(mask)]


def _polygons(mask: Mask) -> list[Polygon]:
    # A strand one pixel wide would be traced out and back, and make its ring touch itself.
    solid = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    contours, tree = cv2.findContours(solid, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_TC89_L1)
    rings = {i: contour[:, 0] for i, contour in enumerate(contours) if cv2.contourArea(contour) >= SMALLEST_REGION}
    parent = {i: tree[0, i, 3] for i in rings}
    return [Polygon(rings[i], [rings[hole] for hole in rings if parent[hole] == i]) for i in rings if parent[i] < 0]
