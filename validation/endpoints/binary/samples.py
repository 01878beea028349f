"""Synthetic tables for the ready-made protocol."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from validation.record.tables import write_csv

CASES = 1200
PREVALENCE_AND_SEPARATION = {"ER": (0.78, 2.4), "PR": (0.66, 1.9), "HER2": (0.16, 2.2)}


def write_samples(folder: Path) -> None:
    write_cohort(folder, "SYN-", seed=0)


def write_cohort(folder: Path, prefix: str, seed: int, labs: str = "ABCD", shift: float = 0) -> None:
    rng = np.random.default_rng(seed)
    cases = pd.DataFrame(
        {
            "case_id": [f"{prefix}{number:04}" for number in range(1, CASES + 1)],
            "site": rng.choice([f"Lab {lab}" for lab in labs], CASES, p=[0.4, 0.3, 0.2, 0.1]),
            "age": rng.normal(59, 13, CASES).clip(26, 94).astype(int),
            "stage": rng.choice(["IA", "IIA", "IIB", "IIIA", "IV", ""], CASES, p=[0.2, 0.33, 0.22, 0.2, 0.03, 0.02]),
            "synthetic": "true",
        }
    )
    scores = cases[["case_id"]].copy()
    for name, (prevalence, separation) in PREVALENCE_AND_SEPARATION.items():
        positive = rng.random(CASES) < prevalence
        cases[name] = np.where(rng.random(CASES) < 0.03, "equivocal", np.where(positive, "positive", "negative"))
        signal = rng.normal(separation * (positive - 0.5) + shift)
        scores[name] = np.where(rng.random(CASES) < 0.01, np.nan, expit(1.4 * signal).round(4))
    write_csv(cases, folder / "cases.csv")
    write_csv(scores, folder / "scores.csv")


def write_lab_export(folder: Path) -> None:
    """For a lab's verification: a reference and a device's calls, in one table."""
    pairs = {
        ("Positive", "Positive"): 35,
        ("Negative", "Negative"): 24,
        ("Positive", "Negative"): 1,
        ("Negative", "Positive"): 1,
        ("Positive", "Indeterminate"): 2,
        ("Negative", ""): 1,
    }
    rows = np.random.default_rng(0).permutation([pair for pair, cases in pairs.items() for _ in range(cases)])
    export = pd.DataFrame(rows, columns=["ER IHC", "Device result"]).assign(synthetic="true")
    export.insert(0, "Accession", [f"SYN-{number:04}" for number in range(1, len(rows) + 1)])
    write_csv(export, folder / "export.csv")
