"""Cutting and staining a section: cells drawn as amounts of dye, then turned to colour by Beer-Lambert's law.

Each biomarker shows in one trait of the tumour cells: ER-negative nuclei are large, PR-positive tumour forms glands,
and HER2-positive cells have thick borders.
"""

import zlib
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from device.types import Pixels
from validation.develop.synthetic.anatomy import Anatomy, Field, Mask, smooth_noise
from validation.develop.synthetic.design import Biomarker, Site

HAEMATOXYLIN = np.array([0.62, 0.74, 0.27])
EOSIN = np.array([0.12, 0.94, 0.32])
COUNTERSTAIN = np.array([0.74, 0.60, 0.30])
DAB = np.array([0.27, 0.57, 0.78])
GLASS = 244
SUBPIXEL_BITS = 3


@dataclass(frozen=True)
class Trait:
    """How positive the tumour looks, from 0 to 1, where it expresses a biomarker and where it does not."""

    expressing: float
    elsewhere: float


def haematoxylin_and_eosin(
    rng: np.random.Generator, anatomy: Anatomy, traits: dict[Biomarker, Trait], site: Site
) -> Pixels:
    lab = np.random.default_rng(zlib.crc32(site.name.encode()))
    dyes = np.abs(np.stack([HAEMATOXYLIN, EOSIN]) + lab.normal(0, 0.04, (2, 3)))
    strength = lab.uniform(0.8, 1.2, (2, 1)) * rng.uniform(0.93, 1.07, (2, 1))
    return _colour(_cut(rng, anatomy, traits, site.swelling), dyes * strength)


def immunostain(
    rng: np.random.Generator, anatomy: Anatomy, traits: dict[Biomarker, Trait], site: Site, biomarker: Biomarker
) -> Pixels:
    amounts = _cut(rng, anatomy, traits, site.swelling)
    nuclei = amounts[..., 0] + 0.2 * amounts[..., 1]
    brown = anatomy.expressing[biomarker]
    return _colour(np.dstack([nuclei * np.where(brown, 0.3, 0.7), nuclei * brown]), np.stack([COUNTERSTAIN, DAB]))


def _colour(amounts: NDArray[np.floating], dyes: NDArray[np.float64]) -> Pixels:
    density = amounts.astype(np.float32, copy=False) @ dyes.astype(np.float32)
    return np.asarray(cv2.convertScaleAbs(cv2.exp(-density), alpha=GLASS), np.uint8)


def _cut(rng: np.random.Generator, anatomy: Anatomy, traits: dict[Biomarker, Trait], swelling: float) -> Field:
    """The amounts of haematoxylin and eosin at each pixel."""
    side = len(anatomy.tissue)
    amounts = np.empty((side, side, 2), np.float32)
    amounts[..., 0] = np.where(anatomy.tumour, np.float32(0.28), np.float32(0.08))
    amounts[..., 1] = np.where(anatomy.tumour, np.float32(0.42), 0.62 + 0.17 * smooth_noise(rng, side, 5))

    def look(name: Biomarker, at: NDArray[np.float64]) -> NDArray[np.float64]:
        trait = traits[name]
        return np.where(_inside(anatomy.expressing[name], at), trait.expressing, trait.elsewhere)

    def draw(at: NDArray[np.float64], radii: NDArray[np.float64], dye: tuple[float, float], width: int = -1) -> None:
        fixed_point = (np.stack([at, radii], axis=1) * 2**SUBPIXEL_BITS).astype(int).tolist()
        for (centre, axes), angle in zip(fixed_point, rng.uniform(0, 180, len(at)).tolist(), strict=True):
            cv2.ellipse(amounts, centre, axes, angle, 0, 360, dye, width, cv2.LINE_8, SUBPIXEL_BITS)

    cells = _scatter(rng, anatomy.tumour, 15)
    bordered = cells[rng.random(len(cells)) < look("HER2", cells)]
    draw(bordered, np.full((len(bordered), 2), 7.0), (0.2, 1.15), width=1)
    size = swelling * (5.0 - 2.4 * look("ER", cells))
    draw(cells, size[:, None] * rng.uniform(0.82, 1.18, (len(cells), 2)), (1.25, 0.25))
    glands = _scatter(rng, anatomy.tumour, 30)
    glands = glands[rng.random(len(glands)) < look("PR", glands)]
    draw(glands, rng.uniform(4.5, 7, (len(glands), 2)), (0.02, 0.05))

    fibroblasts = _scatter(rng, anatomy.stroma, 26)
    draw(fibroblasts, swelling * np.tile([5.0, 1.2], (len(fibroblasts), 1)), (1.1, 0.3))
    lymphocytes = _scatter(rng, anatomy.lymphocytes, 8)
    draw(lymphocytes, swelling * np.full((len(lymphocytes), 2), 2.0), (1.8, 0.2))

    texture = (1 + 0.1 * smooth_noise(rng, side, 2)) * (anatomy.tissue & ~anatomy.fat)
    return np.asarray(cv2.GaussianBlur(np.maximum(amounts * texture[..., None], 0), (3, 3), 0.5), np.float32)


def _scatter(rng: np.random.Generator, region: Mask, spacing: float) -> NDArray[np.float64]:
    """Points (x, y) on a shaken grid, so that cells seldom overlap."""
    steps = np.arange(spacing / 2, len(region) - spacing / 2, spacing)
    points = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    points += rng.uniform(-0.3, 0.3, points.shape) * spacing
    return points[_inside(region, points)]


def _inside(region: Mask, points: NDArray[np.float64]) -> Mask:
    x, y = points.astype(int).T
    return np.asarray(region[y, x])
