"""How the checks treat real tissue, marks and wrong colours, on other data than their limits were chosen on.

Needs GREYZONE_TEST_DATA. The limits on marks and tints were chosen on the first 60 breast tiles, the skin and breast
slides, the real pen stroke, and synthetic marks of seed 0.
"""

import os
import tempfile
import time
from collections import Counter
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from device.settings import Quality, Tiles
from device.slide import open_slide
from device.slide.grid import Grid
from device.slide.quality import Verdict, check_tiles, require_he, thinned, whiteness
from device.types import Refusal
from tests.device import marks
from tests.device.slides import compressed, cut, real_glass, write_slide

LIMITS = Quality()
SLIDES = ["slides/tcga-cr-7395-01a-01-ts1.svs", "slides/ome-tiff/OS-1-detail.ome.tif", "slides/dicom-camelyon"]


def tiles_of(path):
    with open_slide(path) as slide:
        return cut(slide.region(0, 0, slide.width, slide.height))


def verdicts(tiles):
    counts = Counter(Verdict(verdict).name.lower() for verdict in check_tiles(np.stack(list(tiles)), LIMITS))
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


def is_scored(tiles):
    usable = tiles[check_tiles(tiles, LIMITS) == Verdict.USABLE]
    try:
        return len(usable) > 0 and require_he(thinned(usable), LIMITS) is None
    except Refusal:
        return False


def tissue(data, breast):
    print(f"Breast tiles, each as a slide of its own: {sum(is_scored(tile[None]) for tile in breast)} of 60 scored")
    for path in [*(data / name for name in SLIDES), *sorted(data.glob("pairs/*/*_HE.jpg"))]:
        tiles = tiles_of(path)
        white = whiteness(thinned(tiles[check_tiles(tiles, LIMITS) == Verdict.USABLE]))
        print(f"{path.name}: {verdicts(tiles)}; whiteness {white:.2f}")
    for strength in (0.4, 1.5):
        print(f"Stained {strength} times as strongly: {verdicts(restained(breast, strength))}")
    for sigma in (1, 1.5, 2, 3, 8, 16, 24):
        print(f"Blurred by {sigma}: {verdicts(cv2.GaussianBlur(tile, (0, 0), sigma) for tile in breast)}")


def restained(tiles, strength):
    return (243 * (tiles / 243) ** strength).clip(0, 255).astype(np.uint8)


def on_glass(data):
    glass, rng = real_glass(data, 1024), np.random.default_rng(1)
    for mark, count in ((marks.random_ink, 100), (marks.coverslip_edge, 25), (marks.bubbles, 25)):
        marked = (marks.under(glass, mark(glass.shape[:2], rng)) for _ in range(count))
        tiles = np.concatenate([cut(compressed(each, int(rng.integers(60, 96)))) for each in marked])
        print(f"Glass with {mark.__name__}: {verdicts(tiles[(tiles.min(axis=3) < 215).mean(axis=(1, 2)) >= 0.25])}")


def colours(breast):
    def scored(tiles):
        return sum(is_scored(tile[None]) for tile in np.asarray(tiles, np.uint8))

    for level in (0.65, 0.75, 0.85):
        casts = [cast for cast in product((1, level), repeat=3) if len(set(cast)) > 1]
        print(f"One or two channels at {level:.0%}: {sum(scored(breast * cast) for cast in casts)} of 360 scored")
    as_ycbcr = [cv2.cvtColor(tile, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]] for tile in breast]
    as_rgb = [cv2.cvtColor(tile[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB) for tile in breast]
    print(f"YCbCr and RGB confused: {scored(as_ycbcr + as_rgb)} of 120 scored")


def cost(breast, folder):
    pixels = np.vstack([np.hstack(np.roll(breast, row, axis=0)[:30]) for row in range(15)])
    with open_slide(write_slide(folder / "a.svs", pixels, compression="jpeg", tile=240)) as slide:
        grid, times = Grid(slide, Tiles()), []
        for numbers in grid.batches(grid.neighbourly(np.arange(len(grid))), 75):
            start = time.process_time()
            tiles, _ = grid.read(numbers)
            read = time.process_time()
            check_tiles(tiles, LIMITS)
            times.append(np.array([read - start, time.process_time() - read]) / len(numbers) * 1e6)
    print("CPU time for an Aperio tile: {:.0f} µs to read, {:.0f} µs to check".format(*np.median(times, axis=0)))


def main():
    if not (data := os.environ.get("GREYZONE_TEST_DATA")):
        return print("Skipped: GREYZONE_TEST_DATA is not set.")
    cv2.setNumThreads(0)
    files = sorted(Path(data, "tiles/brca-m2c/images").iterdir())[60:]
    breast = np.stack([cv2.imread(file, cv2.IMREAD_COLOR_RGB)[:256, :256] for file in files])
    tissue(Path(data), breast)
    on_glass(Path(data))
    colours(breast)
    with tempfile.TemporaryDirectory() as folder:
        return cost(breast, Path(folder))


if __name__ == "__main__":
    main()
