"""Studies on large tables and a small gate, each beside a checkout of another release: `large_tables [CHECKOUT]`."""

import compileall
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

from tests.benchmarks.timing import apart

CASES = 150_000
GREYZONE = [sys.executable, "-c", "from validation.cli import main; main()"]


def write_studies(folder, count):
    """Synthetic cases at 40 sites, with ids like barcodes, and two models whose scores all differ."""
    rng, positive = np.random.default_rng(1), np.random.default_rng(2).random(count) < 0.75
    ids = [f"SYN-{number % 97:02}-{number:06}" for number in rng.permutation(count)]
    cases = {"site": rng.integers(40, size=count), "age": rng.integers(25, 95, size=count)}
    scores = {name: 1 / (1 + np.exp(1.5 - rng.normal(3 * positive))) for name in ("new", "old")}
    folder.mkdir()
    pd.DataFrame({"id": ids, **cases, "er": np.where(positive, "Positive", "Negative")}).to_csv(
        folder / "cases.csv", index=False
    )
    pd.DataFrame({"id": ids, **scores}).sample(frac=1, random_state=1).to_csv(folder / "scores.csv", index=False)

    def model(column):
        table = {"file": "scores.csv", "id": "id", "columns": {"ER": column}}
        return {"name": "Synthetic model", "version": column, "scores": table}

    fixed = {"ER": {"reference": "er", "thresholds": {"negative": 0.4, "positive": 0.6}}}
    shared = {"id": "LARGE", "title": "Synthetic", "seed": 1, "device": model("new"), "biomarkers": fixed}
    shared["cases"] = {"file": "cases.csv", "id": "id", "site": "site"}
    criterion = {"id": "A", "biomarker": "ER", "metric": "accuracy"}
    gate = {"kind": "clinical", "thresholds": {"method": "fixed"}, "acceptance": [criterion | {"at_least": 0.9}]}
    fitted = gate | {
        "biomarkers": {"ER": {"reference": "er"}},
        "split": {"calibration": 0.4},
        "thresholds": {"method": "empirical", "target_accuracy": 0.97},
        "subgroups": {"age": {"column": "age", "edges": [50, 70]}, "lab": {"column": "site"}},
    }
    compared = {"kind": "comparison", "baselines": {"old": model("old")}, "acceptance": [criterion | {"margin": 0.02}]}
    for name, study in {"gate": gate, "fitted": fitted, "comparison": compared}.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(shared | study))


def install(checkout, place):
    """A compiled copy, as pip leaves one."""
    for package in ("device", "validation"):
        shutil.copytree(checkout / package, place / package)
    compileall.compile_dir(place, quiet=1)


def timed(arguments, folder):
    """Seconds on the clock and of the processor, and peak MB."""
    settings = os.environ | {"PYTHONPATH": str(folder), "GREYZONE_LEDGER": str(folder / "ledger.jsonl")}
    start = time.perf_counter()
    with subprocess.Popen(
        [*GREYZONE, *map(str, arguments)], cwd=folder, env=settings, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as job:
        messages = job.stderr.read()
        _, status, usage = os.wait4(job.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1), (arguments, messages)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def row(label, figures):
    cells = [f"{clock:5.2f} s, {used:5.2f} s of CPU, {peak:3.0f} MB" for clock, used, peak in figures]
    ratio = f"{figures[0][1] / figures[1][1]:.2f} of its CPU" if len(figures) > 1 else ""
    print(f"{label:42}{'  | '.join(cells)}  {ratio}", flush=True)


def outcome(record):
    """What no faster path may change."""
    cases = pd.read_csv(record / "cases.csv", usecols=["case_id", "set", "reference", "score", "call"], dtype=str)
    results = json.loads((record / "results.json").read_text())
    return cases.to_csv(), results["verdict"], [line["estimate"]["value"] for line in results["criteria"]]


def main(*others):
    with TemporaryDirectory() as name:
        small, large, places = Path(name, "small"), Path(name, "large"), [Path(name, each) for each in "ab"]
        apart(write_studies, small, 1000)
        apart(write_studies, large, CASES)
        places = places[: 1 + len(others)]
        for checkout, place in zip([Path(__file__).parents[2], *map(Path, others)], places, strict=True):
            install(checkout, place)

        def measure(label, *arguments, repeats=1):
            turns = [[timed(arguments, place) for place in places] for _ in range(repeats)]
            row(label, [statistics.median_low(each) for each in zip(*turns, strict=True)])

        print(f"{'':42}{'this checkout':35}{'| ' + others[0] if others else ''}")
        measure("1,000 cases: run, fixed thresholds", "run", small / "gate.yaml", "--no-report", repeats=5)
        for study, what in {"gate": "fixed thresholds", "fitted": "split, subgroups", "comparison": "compared"}.items():
            measure(f"{CASES:,} cases: run, {what}", "run", large / f"{study}.yaml", "--no-report", "--out", study)
            assert not others or apart(outcome, places[0] / study) == apart(outcome, places[1] / study)
        measure(f"{CASES:,} cases: check", "check", large / "fitted.yaml")
        measure(f"{CASES:,} cases: lock", "lock", large / "fitted.yaml", "--out", "fitted.lock.json")
        measure(f"{CASES:,} cases: verify", "verify", "fitted")


if __name__ == "__main__":
    main(*sys.argv[1:])
