"""Tiles a second against TIAToolbox, in turns on one slide, with Macenko and without imports or loading a network.

python -m tests.benchmarks.peer PYTHON    # of an environment that has tiatoolbox==2.1.3

`--setting` skips the search for the peer's best one, and `--beside` also times a checkout of another release.
"""

import argparse
import json
import os
import statistics
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.large_tables import GREYZONE
from tests.benchmarks.samples import tool, write_mosaic, write_specification

HERE = Path(__file__).parents[2]
SETTINGS = ("--workers 0 --batch 8", "--workers 0 --batch 32", "--workers 1 --batch 8", "--workers 2 --batch 8")


def output(command, checkout=HERE):
    """Neither side is held to fewer threads than the machine has."""
    settings = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    return subprocess.run(command, cwd=checkout, env=settings, capture_output=True, text=True, check=True).stdout


def rate(label, *command, checkout=HERE):
    answer = json.loads(output(command, checkout).splitlines()[-1])
    tiles, seconds = answer["tiles"], answer["seconds"]
    print(f"{label:<36}{tiles / seconds:8,.1f} tiles/s on {tiles:,}", answer.get("numeric_path", ""), flush=True)
    return tiles / seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=os.path.abspath)
    parser.add_argument("--side", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--setting", help=f'as --setting="{SETTINGS[0]}"')
    parser.add_argument("--beside", type=Path)
    arguments = parser.parse_args()
    with TemporaryDirectory() as name:
        folder = Path(name)
        slide, bundle = write_mosaic(folder / "a.svs", arguments.side, arguments.seed), folder / "bundle"
        output([*GREYZONE, "bundle", "create", write_specification(folder), "--out", bundle], arguments.beside or HERE)

        def ours(label="greyzone", checkout=HERE):
            return rate(label, *GREYZONE, "predict", bundle, slide, "--json", "--hardware=cpu", checkout=checkout)

        def theirs(setting):
            return rate(f"TIAToolbox {setting}", arguments.python, tool("peer_tiatoolbox.py"), slide, *setting.split())

        best = arguments.setting or max(SETTINGS, key=theirs)
        ratios = [ours() / theirs(best) for _ in range(arguments.turns)]
        if arguments.beside:
            ours("the other release", arguments.beside)
    print(f"{statistics.median(ratios):.2f} times the peer at its best ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
