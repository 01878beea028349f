"""Landmark error of `align` on real pairs, also turned and mirrored."""

import os
import tempfile
from pathlib import Path

from tests.validation.develop.sections import PAIRS, landmark_error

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
