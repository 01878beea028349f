"""Synthetic tables for the ready-made protocol."""

from pathlib import Path

import numpy as np
import pandas as pd

from validation.record.tables import write_csv

CASES = 600
LEVELS = np.array(["0", "1+", "2+", "3+"])


def write_samples(folder: Path) -> None:
    rng = np.random.default_rng(0)
    level = rng.choice(len(LEVELS), CASES, p=[0.3, 0.33, 0.22, 0.15])
    cases = pd.DataFrame(
        {
            "case_id": [f"SYN-{number:04}" for number in range(1, CASES + 1)],
            "site": rng.choice(["Lab A", "Lab B", "Lab C"], CASES, p=[0.4, 0.35, 0.25]),
            "her2_ihc": np.where(rng.random(CASES) < 0.02, "not done", LEVELS[level]),
            "synthetic": "true",
        }
    )
    called = LEVELS[np.rint(rng.normal(level, 0.38)).clip(0, len(LEVELS) - 1).astype(int)]
    write_csv(cases, folder / "cases.csv")
    write_csv(
        cases[["case_id"]].assign(her2=np.where(rng.random(CASES) < 0.01, "failed", called)), folder / "calls.csv"
    )
