"""First guesses at how two sections lie, at any angle and either way up. Matching decides between them."""

from collections.abc import Iterator
from itertools import islice, product
from operator import itemgetter

import cv2
import numpy as np
from scipy import fft
from scipy.ndimage import maximum_filter1d

from validation.develop.alignment.pictures import Picture, Pixels, Stained, texture
from validation.develop.alignment.transforms import Matrix, Points, apply, corners, invert, scale_of, shift, turn, zoom

ANGLES = range(0, 360, 4)
GUESSES = 8
APART = 20
STRETCHES = (*product((0.92, 1.0, 1.08), repeat=2), (0.85, 0.85), (1.17, 1.17))
"""Cutting and mounting stretch each section in its own way."""


def by_turning(fixed: Stained, moving: Stained, scale: float, unit: float) -> list[Matrix]:
    """Try every angle, and every shift at once by correlation. `unit` is the pixel to work in, in FIXED's."""
    fixed_frame, fixed_size = _around(fixed, np.eye(3), unit)
    side = np.linalg.norm(np.ptp(moving.bounds, axis=0)) * scale / unit * np.max(STRETCHES)
    shape = [fft.next_fast_len(int(length + side + 2), real=True) for length in fixed_size[::-1]]
    fixed_spectrum = _spectrum(fixed.stain, fixed.tissue, fixed_frame, fixed_size, shape)
    stain, tissue = (part.reduced(unit / scale / scale_of(part.frame)) for part in (moving.stain, moving.tissue))

    def placings(orientation: Matrix) -> Iterator[tuple[float, Matrix]]:
        """The best shift with its score, then the best one elsewhere, and so on."""
        frame, size = _around(moving, orientation, unit / scale)
        agreement = fft.irfft2((fixed_spectrum * _spectrum(stain, tissue, frame, size, shape).conj()).sum(0), shape)
        while True:
            peak = np.array(np.unravel_index(agreement.argmax(), agreement.shape))[::-1]
            offset = np.where(peak < fixed_size, peak, peak - shape[::-1])
            yield agreement.max(), fixed_frame @ shift(offset) @ invert(frame)
            agreement[np.ix_(*((peak[1 - axis] + np.arange(-APART, APART)) % shape[axis] for axis in (0, 1)))] = 0

    turns = [turn(angle, mirrored) for mirrored in (False, True) for angle in ANGLES]
    scores = np.reshape([next(placings(each))[0] for each in turns], (2, -1))
    peaks = np.where(scores == maximum_filter1d(scores, 3, mode="wrap"), scores, 0).ravel()
    likely = [turns[index] for index in np.argsort(-peaks)[:GUESSES] if peaks[index] >= peaks.max() / 2]
    stretched = ([next(placings(zoom(np.array(stretch)) @ each)) for stretch in STRETCHES] for each in likely)
    _, (_, elsewhere) = islice(placings(likely[0]), 2)  # a slide may hold the same section twice
    return [*(max(options, key=itemgetter(0))[1] for options in stretched), elsewhere]


def by_features(fixed: Stained, moving: Stained) -> Iterator[Matrix]:
    """Match SIFT features with RANSAC. This finds a small overlap or an unknown scale, where the stains look alike."""
    fixed_points, fixed_features = _features(fixed.stain)
    for mirror in (np.eye(3), shift([moving.stain.size[0], 0]) @ turn(0, mirrored=True)):
        frame = moving.stain.frame @ mirror
        points, features = _features(Picture(moving.stain.seen_in(frame, moving.stain.size), frame))
        if min(len(points), len(fixed_points)) < 8:
            continue
        pairs = cv2.BFMatcher(cv2.NORM_L2, crossCheck=True).match(features, fixed_features)
        source, target = points[[pair.queryIdx for pair in pairs]], fixed_points[[pair.trainIdx for pair in pairs]]
        if len(pairs) < 8:
            continue
        found, agree = cv2.estimateAffinePartial2D(source, target, ransacReprojThreshold=4, maxIters=20_000)
        if found is not None and agree.sum() >= 8 and 0.2 < np.hypot(*found[0, :2]) < 5:
            yield fixed.stain.frame @ np.vstack([found, [0, 0, 1]]) @ invert(frame)


def _around(section: Stained, orientation: Matrix, unit: float) -> tuple[Matrix, Pixels]:
    """The frame and size of a picture that just holds the tissue, turned as asked."""
    first, last = section.bounds
    back = zoom(unit) @ invert(orientation)
    box = apply(invert(back), first + corners(last - first))
    return back @ shift(box.min(axis=0)), np.ceil(np.ptp(box, axis=0)).astype(int)


def _spectrum(stain: Picture, tissue: Picture, frame: Matrix, size: Pixels, shape: list[int]) -> Pixels:
    channels = texture(stain.seen_in(frame, size)) * tissue.seen_in(frame, size, outside=0)[..., None]
    return fft.rfft2(np.moveaxis(channels, 2, 0), shape)


def _features(stain: Picture) -> tuple[Points, Pixels]:
    grey = np.clip(128 + 48 * texture(stain.pixels)[..., 0], 0, 255).astype(np.uint8)
    keypoints, features = cv2.SIFT.create(nfeatures=1500).detectAndCompute(grey, None)
    return np.array([keypoint.pt for keypoint in keypoints]) + 0.5, features
