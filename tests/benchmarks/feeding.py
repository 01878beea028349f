"""How fast tiles can be fed to a GPU, measured without one: all of `predict` runs but the normaliser and the network.

Work under Python's lock cannot be shared between cores, so the calling process's own time for each tile is what limits
a machine that has many.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from device.scoring import Scoring
from device.slide import open_slide
from device.slide.processes import processes
from device.slide.tissue import Tissue
from device.threads import cores, keep_freed_memory
from tests.device.full_size import large_bundle, write_large


class NoNetwork:
    batch = 75

    def __call__(self, pixels, *_):
        return [np.zeros((1, len(pixels), 2), np.float32)]


def children_seconds():
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


def timed(label, slide, manifest, readers):
    wall, own, others = time.perf_counter(), time.process_time(), children_seconds()
    with open_slide(slide) as opened:
        scoring = Scoring(Tissue(opened, manifest.preprocessing, processes=readers), manifest.biomarkers)
        before = time.perf_counter() - wall
        tiles = len(scoring.every_tile(NoNetwork()).xy)
    wall, own, others = time.perf_counter() - wall, time.process_time() - own, children_seconds() - others
    print(
        f"{label:<10}{tiles / wall:8,.0f} tiles/s on {cores()} cores; {before:.2f} s before the first batch; "
        f"CPU for each of {tiles:,} tiles: {own / tiles * 1e6:.0f} µs here, {others / tiles * 1e6:.0f} µs in processes"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slide", type=Path)
    arguments = parser.parse_args()
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        slide = arguments.slide or write_large(folder / "a.svs", 67_000, 67_000, 21_000)
        manifest = large_bundle(folder / "bundle", slide, backbone="test_resnet").manifest
        for _ in range(2):
            timed("threads", slide, manifest, None)
            timed("processes", slide, manifest, processes(cores()))


if __name__ == "__main__":
    main()
