"""Synthetic tables for the ready-made protocol."""

from pathlib import Path

import numpy as np
import pandas as pd

from validation.record.tables import write_csv

CASES = 1500
HORIZON = 5


def write_samples(folder: Path) -> None:
    rng = np.random.default_rng(0)
    age, nodes = rng.normal(60, 11, CASES).clip(28, 90).astype(int), rng.random(CASES) < 0.35
    seen = rng.normal(size=CASES) + 0.5 * nodes
    recurrence, death = 0.035 * np.exp(0.85 * seen), 0.012 * np.exp((age - 60) / 14)
    clocks = np.array([rng.exponential(1 / recurrence), rng.exponential(1 / death), rng.uniform(2, 11, CASES)])
    surgery = np.datetime64("2010-01-01") + rng.integers(1500, size=CASES)
    cases = pd.DataFrame(
        {
            "case_id": [f"SYN-{number:04}" for number in range(1, CASES + 1)],
            "site": rng.choice(["Lab A", "Lab B", "Lab C"], CASES, p=[0.4, 0.35, 0.25]),
            "age": age,
            "nodes": np.where(nodes, "positive", "negative"),
            "surgery": surgery.astype(str),
            "last_seen": (surgery + (clocks.min(axis=0) * 365.25).astype(int)).astype(str),
            "status": np.array(["recurrence", "died without recurrence", "no recurrence"])[clocks.argmin(axis=0)],
            "synthetic": "true",
        }
    )
    risk = -np.expm1(-HORIZON * (recurrence + death)) * recurrence / (recurrence + death)
    scores = cases[["case_id"]].assign(risk=np.where(rng.random(CASES) < 0.01, np.nan, risk.round(4)))
    write_csv(cases, folder / "cases.csv")
    write_csv(scores, folder / "scores.csv")
