"""Synthetic tables for the ready-made protocol."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax

from validation.record.tables import write_csv

CASES = 600
SHARES = {"adenocarcinoma": 0.45, "squamous": 0.3, "small cell": 0.15, "other": 0.1}


def write_samples(folder: Path) -> None:
    rng = np.random.default_rng(0)
    level = rng.choice(len(SHARES), CASES, p=list(SHARES.values()))
    cases = pd.DataFrame(
        {
            "case_id": [f"SYN-{number:04}" for number in range(1, CASES + 1)],
            "site": rng.choice(["Lab A", "Lab B", "Lab C"], CASES, p=[0.4, 0.35, 0.25]),
            "diagnosis": np.array(list(SHARES))[level],
            "synthetic": "true",
        }
    )
    probabilities = softmax(1.5 * rng.normal(2.7 * np.eye(len(SHARES))[level]), axis=1).round(4)
    probabilities[rng.random(CASES) < 0.01] = np.nan
    scores = pd.DataFrame(probabilities, columns=[f"p_{name.replace(' ', '_')}" for name in SHARES])
    write_csv(cases, folder / "cases.csv")
    write_csv(cases[["case_id"]].join(scores), folder / "scores.csv")
