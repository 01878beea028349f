"""What the ledger adds to a run of 100,000 cases and three biomarkers, as earlier runs with other seeds pile up."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from validation.record.ledger import Concluded, held_ledger
from validation.record.study_cases import StudyCases

CASES, BIOMARKERS = 100_000, 3


def main(path):
    ids = pd.Series([f"case-{number:06}" for number in range(CASES)] * BIOMARKERS)
    for seed in range(51):
        sets = np.where(np.random.default_rng(seed).random(len(ids)) < 0.6, "test", "threshold")
        table = pd.DataFrame({"case_id": ids, "set": sets})
        began = time.perf_counter()
        cases = StudyCases(table)
        with held_ledger(path) as ledger:
            ledger.uses(cases)
            start = ledger.start("BENCHMARK", seed, cases)
        with held_ledger(path) as ledger:
            ledger.add(Concluded(start=start, devices=[], verdict="pass", record=""))
        if seed in (0, 10, 50):
            print(f"after {seed} runs: {time.perf_counter() - began:.2f} s, {path.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch, "ledger.jsonl"))
