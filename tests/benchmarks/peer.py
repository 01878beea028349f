"""Tiles a second against TIAToolbox, in turns on one slide, with Macenko and without imports or loading a network.

python -m tests.benchmarks.peer PYTHON    # of an environment that has tiatoolbox==2.1.3
"""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.samples import tool, write_mosaic, write_specification

GREYZONE = Path(sys.executable).with_name("greyzone")
SETTINGS = ("--workers 0 --batch 8", "--workers 0 --batch 32", "--workers 1 --batch 8", "--workers 2 --batch 8")


def rate(label, *command):
    printed = subprocess.run(command, capture_output=True, text=True, check=True)
    answer = json.loads(printed.stdout.splitlines()[-1])
    tiles, seconds = answer["tiles"], answer["seconds"]
    print(f"{label:<36}{tiles / seconds:8,.1f} tiles/s on {tiles:,}", answer.get("numeric_path", ""), flush=True)
    return tiles / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--side", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--turns", type=int, default=3)
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        slide, bundle = write_mosaic(folder / "a.svs", arguments.side, arguments.seed), folder / "bundle"
        create = [GREYZONE, "bundle", "create", write_specification(folder), "--out", bundle]
        subprocess.run(create, check=True, capture_output=True)

        def ours():
            return rate("greyzone", GREYZONE, "predict", bundle, slide, "--json", "--hardware=cpu")

        def theirs(setting):
            return rate(f"TIAToolbox {setting}", arguments.python, tool("peer_tiatoolbox.py"), slide, *setting.split())

        best = max(SETTINGS, key=theirs)
        ratios = [ours() / theirs(best) for _ in range(arguments.turns)]
    print(f"{statistics.median(ratios):.2f} times the peer at its best ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
