"""Peak memory of `greyzone predict --out` on a slide of 100,000 x 80,000 pixels, and on one a hundredth of its area."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.device.full_size import large_bundle, write_large


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = write_large(folder / "small.svs", 10_000, 8_000, 210)
        large = write_large(folder / "large.svs", 100_000, 80_000, 21_000)
        bundle = large_bundle(folder / "bundle", small, backbone="test_resnet").folder
        for slide in (small, large):
            command = [Path(sys.executable).with_name("greyzone"), "predict", bundle, slide, "--json", "--workers", "2"]
            with subprocess.Popen([*command, "--out", folder / slide.stem], stdout=subprocess.PIPE) as process:
                result = json.load(process.stdout)
                peak = os.wait4(process.pid, 0)[2].ru_maxrss * 1024
            print(f"{slide.stem}: {result['tiles']:,} tiles in {result['seconds']:.0f} s, peak {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
