"""How far a pose stands above chance, judged by the inside of the tissue alone.

Unrelated sections can share an outline, as two cores from one needle do, so the outline is no evidence here.
"""

import numpy as np
from scipy.ndimage import maximum_filter

from validation.develop.alignment.matching import REACH, PatchGrid, correlate
from validation.develop.alignment.pictures import Stained, inner_texture
from validation.develop.alignment.transforms import Matrix, invert

COARSENESS = (1, 2)
"""Sections that lie far apart in their block share only their larger structures."""
SLACK = 2
"""How far stretched tissue may lie from where the pose puts it, and still count in full."""
LEAST_INSIDE = 0.25


def above_chance(fixed: Stained, moving: Stained, matrix: Matrix, unit: float) -> float:
    """In standard deviations. As it is the best of very many, the pose of unrelated sections reaches up to about 5."""
    views = (_excess(PatchGrid(fixed, unit * step), fixed, moving, matrix, SLACK // step) for step in COARSENESS)
    return sum(views) / len(COARSENESS)


def _excess(grid: PatchGrid, fixed: Stained, moving: Stained, matrix: Matrix, slack: int) -> float:
    """The patches' summed correlation at the pose, against the same sum with each patch shifted at random."""
    first, in_first = inner_texture(fixed, grid.frame, grid.size)
    second, in_second = inner_texture(moving, invert(matrix) @ grid.frame, grid.size)
    _, fits = correlate(first, second, in_first * in_second, LEAST_INSIDE, REACH)
    nearby = maximum_filter(fits, 2 * slack + 1, axes=(1, 2))
    excess = nearby[:, REACH, REACH] - nearby.mean(axis=(1, 2))
    return float(excess.sum() / np.sqrt(nearby.var(axis=(1, 2)).sum() + 1e-9))
