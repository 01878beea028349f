"""Where people wait for a slide, beside a checkout of another release: `slide_speed [CHECKOUT]`.

The slides are synthetic, and the network is a ResNet-34 with random weights, after Macenko's normalisation.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import yaml

from tests.benchmarks.large_tables import GREYZONE
from tests.benchmarks.timing import apart

TURNS = 3
IN_PYTHON = """
import json, time
from pathlib import Path
import cv2
import device
from device.slide.files import slide_hash
from device.slide.quality import check_tiles

loaded = device.load("early")
loaded.prepare(device.FAST)
slide_hash("large.svs")  # which is remembered
used, result = time.process_time(), loaded.predict("large.svs", device.FAST)
early = result.seconds, time.process_time() - used
every = device.load("plain").predict("small.svs")
tiles, checks = next(loaded.tiles("large.svs", limit=16)).pixels.repeat(4, axis=0), []
cv2.setNumThreads(0)
for _ in range(40):
    start = time.perf_counter(), time.process_time()
    check_tiles(tiles, loaded.manifest.preprocessing.quality)
    checks.append((time.perf_counter() - start[0], time.process_time() - start[1]))
checks = [10_000 / len(tiles) * seconds for seconds in min(checks)]
facts = [result.biomarkers["ER"].call, every.biomarkers["ER"].call, dict(every.quality)]
print(json.dumps([early, checks, facts, every.tile_scores.scores["ER"].tolist()]))
"""


def write_inputs(folder):
    from device.bundle import Weights
    from tests.device.full_size import random_network, write_large

    write_large(folder / "large.svs", 104_500, 104_500, 100_000)
    write_large(folder / "small.svs", 1024, 768, 25)  # all of it is tissue
    network = random_network(weights := Weights(), "resnet34", 0, bias=3)
    (folder / "weights.safetensors").write_bytes(weights[network.weights])
    model = {"backbone": "resnet34", "weights": "weights.safetensors", "mean": [*network.mean], "std": [*network.std]}
    plain = {
        "name": "benchmark",
        "version": "1",
        "intended_use": "Timing only.",
        "tiles": {"size": 256, "mpp": 0.5},
        "stain": {"method": "macenko", "reference": "small.svs"},
        "tumour": "none",
        "reduced_precision": "none",
        "biomarkers": {"ER": {"model": model, "thresholds": {"negative": 0.3, "positive": 0.7}}},
    }
    for name, specification in {"plain": plain, "early": plain | {"early_calls": {"risk": 1e-4}}}.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(specification))


def output(checkout, command, folder):
    settings = os.environ | {"PYTHONPATH": str(checkout)}
    return subprocess.run(command, cwd=folder, env=settings, stdout=subprocess.PIPE, check=True).stdout


def timed(checkout, command, folder):
    """Seconds on the clock and of the processor."""
    before = os.times()
    output(checkout, command, folder)
    after = os.times()
    return after.elapsed - before.elapsed, sum(after[2:4]) - sum(before[2:4])


def row(label, figures):
    cells = "  | ".join(f"{clock:5.2f} s, {used:5.2f} s of CPU" for clock, used in figures)
    shares = [ours / theirs for ours, theirs in zip(*figures, strict=True)] if len(figures) > 1 else None
    print(f"{label:48}{cells}", "  {:.2f} of its time, {:.2f} of its CPU".format(*shares) if shares else "", flush=True)


def main(*others):
    checkouts = [Path(__file__).parents[2], *(Path(other).resolve() for other in others)]
    with TemporaryDirectory() as name:
        apart(write_inputs, folder := Path(name))
        for bundle in ("plain", "early"):  # by the older release, whose bundles the newer one opens
            output(checkouts[-1], [*GREYZONE, "bundle", "create", f"{bundle}.yaml", "--out", bundle], folder)
        print(f"{'':48}{'this checkout':27}", *(f"| {other}" for other in others))
        command = [*GREYZONE, "predict", "plain", "small.svs"]
        turns = [[timed(checkout, command, folder) for checkout in checkouts] for _ in range(TURNS)]
        row("predict on 12 tiles, whole command", [[*map(median, zip(*each))] for each in zip(*turns)])  # noqa: B905
        found = [json.loads(output(checkout, [sys.executable, "-c", IN_PYTHON], folder)) for checkout in checkouts]
        early, checks, facts, scores = zip(*found, strict=True)
        row("An early call on 100,000 tiles, hashing aside", early)
        row("The checks on 10,000 tiles", checks)
        assert facts[0] == facts[-1] and len(scores[0]) == 12, facts
        if others:
            moved = max(abs(ours - theirs) for ours, theirs in zip(*scores, strict=True))
            print(f"Calls and counts are the same, and tile scores differ by at most {moved:.1g}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
