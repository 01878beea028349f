"""Landmark error of `align` on real pairs, also turned and mirrored; and its word on unrelated images."""

import os
import tempfile
from itertools import permutations
from pathlib import Path

from tests.validation.develop.sections import PAIRS, landmark_error
from validation.develop.alignment import align

if __name__ == "__main__":
    pairs = Path(os.environ["GREYZONE_TEST_DATA"]) / "pairs"
    with tempfile.TemporaryDirectory() as scratch:
        for name in PAIRS:
            for degrees, mirrored, fill in ((0, False, 255), (90, False, 255), (137, False, 255), (137, True, 0)):
                rigid, affine = (
                    landmark_error(pairs, name, Path(scratch), degrees, mirrored, fill, affine)
                    for affine in (False, True)
                )
                print(
                    f"{name} {degrees} {mirrored}: rigid {rigid[0]:.4f}, affine {affine[0]:.4f}, quality {rigid[1]:.2f}"
                )
    for first, second in permutations(PAIRS):
        for stain in (0, 1):
            result = align(
                pairs / first / f"{PAIRS[first][0]}.jpg", pairs / second / f"{PAIRS[second][stain]}.jpg"
            ).alignment
            print(f"{result.fixed} and {result.moving}: {result.status}, quality {result.quality:.2f}")
