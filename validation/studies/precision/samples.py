"""A synthetic table for the ready-made protocol: two each of sites, scanners, operators and repeats."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from validation.record.tables import write_csv

CASES = 80


def write_samples(folder: Path) -> None:
    rng = np.random.default_rng(0)
    case, site, scanner, operator, repeat = np.indices((CASES, 2, 2, 2, 2)).reshape(5, -1)
    logits = (
        rng.normal(-0.3, 2.8, CASES)[case]
        + rng.normal(0, 0.06, (CASES, 2))[case, site]
        + rng.normal([0, 0.08], 0.09, (CASES, 2))[case, scanner]
        + rng.normal(0, 0.02, (CASES, 2, 2))[case, site, operator]
        + rng.normal(0, 0.05, len(repeat))
    )
    scans = {
        "case_id": [f"SYN-{number + 1:03}" for number in case],
        "scan": [f"scan-{number + 1:04}" for number in range(len(case))],
        "site": np.array(["Lab A", "Lab B"])[site],
        "scanner": np.array(["Model X", "Model Y"])[scanner],
        "operator": np.array([["A1", "A2"], ["B1", "B2"]])[site, operator],
        "ER": np.where(rng.random(len(case)) < 0.003, np.nan, expit(logits).round(4)),
    }
    write_csv(pd.DataFrame(scans), folder / "scans.csv")
