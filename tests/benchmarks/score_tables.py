"""How long studies on score tables take, through the command line and from Python."""

import os
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import validation
from tests.benchmarks.timing import cost
from validation.studies.starters import write_starter


def measure(label, arguments, scratch, repeats=3):
    print(f"{label}: {statistics.median_low(cost(arguments, scratch) for _ in range(repeats))}", flush=True)


def enlarged(folder, count, sites):
    """The starter study, with its cases drawn again under new ids."""
    protocol, rng = write_starter("clinical", folder), np.random.default_rng(1)
    rows, ids = rng.integers(1200, size=count), [f"SYN-{number:07}" for number in range(count)]
    cases = pd.read_csv(folder / "cases.csv").iloc[rows].assign(case_id=ids, site=rng.integers(sites, size=count))
    scores = pd.read_csv(folder / "scores.csv").iloc[rows].assign(case_id=ids)
    scores[["ER", "PR", "HER2"]] += rng.normal(0, 0.01, (count, 3))
    cases.to_csv(folder / "cases.csv", index=False)
    scores.sample(frac=1, random_state=1).to_csv(folder / "scores.csv", index=False)
    return protocol


def main():
    protocols = Path(os.environ["GREYZONE_TEST_DATA"]).resolve().parent / "protocols"
    with TemporaryDirectory() as scratch:
        os.environ["GREYZONE_LEDGER"] = f"{scratch}/ledger.jsonl"
        tcga = protocols / "tcga-brca-clinical.yaml"
        measure("--help", ["--help"], scratch, 9)
        measure("TCGA gate, --no-report", ["run", protocols / "tcga-brca-er-gate.yaml", "--no-report"], scratch)
        measure("TCGA clinical, check", ["check", tcga], scratch)
        measure("TCGA clinical, --no-report", ["run", tcga, "--no-report"], scratch)
        measure("TCGA clinical, with the PDF", ["run", tcga], scratch)
        measure(
            "10,000 cases at 200 sites, with the PDF", ["run", enlarged(Path(scratch, "a"), 10_000, 200)], scratch, 1
        )
        measure(
            "100,000 cases, --no-report", ["run", enlarged(Path(scratch, "b"), 100_000, 40), "--no-report"], scratch, 1
        )
        os.environ["GREYZONE_LEDGER"] = f"{scratch}/another.jsonl"
        validation.run(tcga, f"{scratch}/first", report=False)
        start = time.perf_counter()
        validation.run(tcga, f"{scratch}/second", report=False)
        print(f"TCGA clinical, validation.run after imports: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    main()
