"""Time, memory and error of `greyzone align` between a large slide and a turned, mirrored, paler copy of it.

python -m tests.benchmarks.alignment_speed [SLIDE]
"""

import json
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import tifffile

from device.slide import open_slide
from tests.benchmarks.samples import write_mosaic
from tests.benchmarks.timing import apart, cost
from tests.device.slides import GLASS, write_slide
from tests.validation.develop.sections import moved


def write_copy(slide, copy):
    """Returns the corners of the slide, and where they lie on the copy."""
    pixels = tifffile.imread(slide)
    size = np.array(pixels.shape[1::-1])
    matrix = cv2.getRotationMatrix2D((size / 2).tolist(), 137.3, 1) @ [
        [-1, 0, size[0] + 411.6],
        [0, 1, -273.2],
        [0, 0, 1],
    ]
    pixels = cv2.warpAffine(pixels, matrix, size.tolist(), borderValue=(GLASS,) * 3)
    cv2.convertScaleAbs(pixels, pixels, alpha=0.6, beta=0.4 * GLASS)
    with open_slide(slide) as original:
        write_slide(copy, pixels, original.mpp, compression="jpeg", tile=256, levels=3)
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * size
    return corners, moved(matrix, corners - 0.5) + 0.5


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        copy, out = Path(scratch, "copy.svs"), Path(scratch, "alignment.json")
        slide = Path(sys.argv[1]).resolve() if sys.argv[1:] else write_mosaic(Path(scratch, "slide.svs"), 20_000)
        corners, copied = apart(write_copy, slide, copy)
        spent = cost(["align", slide, copy, "--out", out], scratch)
        error = np.linalg.norm(moved(json.loads(out.read_text())["matrix"], copied) - corners, axis=1).max()
        print(f"{spent}, {error:.2f} px at the worst corner of the slide")
