"""How long studies of grades and classes take."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from tests.benchmarks.score_tables import measure
from tests.benchmarks.timing import apart
from validation.studies.starters import write_starter


def enlarged(name, folder, count, sites):
    """The endpoint's starter study, with its cases drawn again under new ids."""
    protocol, rng = write_starter(name, folder), np.random.default_rng(1)
    rows, ids = rng.integers(600, size=count), [f"SYN-{number:07}" for number in range(count)]
    for path in folder.glob("*.csv"):
        table = pd.read_csv(path).iloc[rows].assign(case_id=ids)
        if "site" in table:
            table["site"] = rng.integers(sites, size=count)
        table.to_csv(path, index=False)
    return protocol


def main():
    protocols = Path(os.environ["GREYZONE_TEST_DATA"]).resolve().parent / "protocols"
    with TemporaryDirectory() as scratch:
        os.environ["GREYZONE_LEDGER"] = f"{scratch}/ledger.jsonl"
        measure(
            "ISUP grades of 10,616 biopsies, --no-report",
            ["run", protocols / "isup-grading.yaml", "--no-report"],
            scratch,
        )
        for name in ("ordinal", "nominal"):
            protocol = apart(enlarged, name, Path(scratch, name), 100_000, 40)
            measure(f"100,000 {name} cases at 40 sites, --no-report", ["run", protocol, "--no-report"], scratch, 1)


if __name__ == "__main__":
    main()
