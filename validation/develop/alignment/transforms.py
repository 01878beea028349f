"""Transforms of the plane, as 3 x 3 matrices. Pixel `i` covers `[i, i + 1)`, as it does in annotations."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import orthogonal_procrustes

Matrix = NDArray[np.float64]
Points = NDArray[np.float64]

OUTLIER = 4.0
"""A match that misses by more than this many times the median is a tear, a fold or a mistake."""


def shift(offset: ArrayLike) -> Matrix:
    matrix = np.eye(3)
    matrix[:2, 2] = offset
    return matrix


def zoom(factor: float | NDArray[np.float64]) -> Matrix:
    return np.diag([*np.broadcast_to(factor, 2), 1.0])


def turn(degrees: float, mirrored: bool = False) -> Matrix:
    """Left and right swapped if mirrored, and then a clockwise turn on the screen."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    hand = -1 if mirrored else 1
    return np.array([[hand * cos, -sin, 0], [hand * sin, cos, 0], [0, 0, 1]])


def invert(matrix: Matrix) -> Matrix:
    return np.asarray(np.linalg.inv(matrix), dtype=np.float64)


def apply(matrix: Matrix, points: ArrayLike) -> Points:
    return np.asarray(np.asarray(points) @ matrix[:2, :2].T + matrix[:2, 2], dtype=np.float64)


def corners(size: ArrayLike) -> Points:
    return apply(zoom(np.asarray(size, dtype=np.float64)), [[0, 0], [1, 0], [1, 1], [0, 1]])


def scale_of(matrix: Matrix) -> float:
    return float(np.sqrt(abs(np.linalg.det(matrix))))


def is_mirrored(matrix: Matrix) -> bool:
    return bool(np.linalg.det(matrix) < 0)


def misses(matrix: Matrix, source: Points, target: Points) -> NDArray[np.float64]:
    return np.asarray(np.linalg.norm(apply(matrix, source) - target, axis=1))


def fit_affine(source: Points, target: Points) -> Matrix:
    linear = np.linalg.lstsq(source - source.mean(axis=0), target - target.mean(axis=0))[0]
    return _between_centres(linear.T, source, target)


def fit_rigid(source: Points, target: Points, scale: float = 1.0) -> Matrix:
    """Least squares over turns, mirror images and shifts. `scale` is the known ratio of the pixel sizes."""
    rotation, _ = orthogonal_procrustes(source - source.mean(axis=0), target - target.mean(axis=0))
    return _between_centres(scale * rotation.T, source, target)


def inliers(source: Points, target: Points, tolerance: float) -> NDArray[np.bool_]:
    """The matches that follow one affine transform: by RANSAC within `tolerance`, and then by their own spread."""
    found, agree = cv2.estimateAffine2D(source, target, ransacReprojThreshold=tolerance)
    if found is None:
        return np.zeros(len(source), dtype=bool)
    kept = plausible = np.asarray(agree.ravel(), dtype=bool)
    for _ in range(4):
        missed = misses(fit_affine(source[kept], target[kept]), source, target)
        kept = plausible & (missed <= OUTLIER * np.median(missed[plausible]) + 1e-6)
    return kept


def _between_centres(linear: NDArray[np.floating], source: Points, target: Points) -> Matrix:
    matrix = np.eye(3)
    matrix[:2, :2] = linear
    return shift(target.mean(axis=0)) @ matrix @ shift(-source.mean(axis=0))
