"""Small synthetic studies, and the command as users run it."""

import copy
import csv
import subprocess
import sys

import numpy as np
import yaml

import validation

GATE = {
    "kind": "clinical",
    "id": "TEST",
    "title": "A synthetic study",
    "seed": 1,
    "cases": {"file": "cases.csv", "id": "id"},
    "device": {"name": "model", "version": "1", "scores": {"file": "scores.csv", "id": "id", "columns": {"ER": "p"}}},
    "biomarkers": {"ER": {"reference": "er", "thresholds": {"negative": 0.3, "positive": 0.7}}},
    "thresholds": {"method": "fixed"},
    "acceptance": [{"id": "A", "biomarker": "ER", "metric": "accuracy", "at_least": 0.8}],
}
FITTED = {
    "biomarkers.ER.thresholds": None,
    "split": {"calibration": 0.4},
    "thresholds": {"method": "empirical", "target_accuracy": 0.9},
}


def changed(protocol, changes):
    """A copy with each dotted key set, or removed where its value is None."""
    protocol = copy.deepcopy(protocol)
    for path, value in changes.items():
        *parents, key = path.split(".")
        section = protocol
        for parent in parents:
            section = section[parent]
        if value is None:
            section.pop(key, None)
        else:
            section[key] = copy.deepcopy(value)
    return protocol


def synthetic_tables(count=120, seed=0):
    rng = np.random.default_rng(seed)
    positive = np.arange(count) % 3 > 0
    scores = (1 / (1 + np.exp(-rng.normal(3.0 * positive - 1.5)))).round(3)
    cases = [{"id": f"c{n:03}", "er": "pos" if positive[n] else "neg", "lab": "AB"[n % 2]} for n in range(count)]
    return cases, [{"id": f"c{n:03}", "p": scores[n]} for n in range(count)]


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_study(folder, changes=None, cases=None, scores=None, base=GATE):
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows, usual in zip(("cases", "scores"), (cases, scores), synthetic_tables(), strict=True):
        write_rows(folder / f"{name}.csv", rows or usual)
    path = folder / "protocol.yaml"
    path.write_text(yaml.safe_dump(changed(base, changes or {}), sort_keys=False, allow_unicode=True), encoding="utf-8")
    return path


def run_study(folder, changes=None, cases=None, scores=None, report=False):
    return validation.run(write_study(folder, changes, cases, scores), folder / "record", report=report)


def greyzone(*arguments, before="", **options):
    program = f"{before}\nfrom validation.cli import main\nmain()"
    return subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True, **options
    )
