"""Synthetic tables for the ready-made protocol: three versions of a model that each see a little more."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from validation.record.tables import write_csv

CASES = 900
NOISE = {"cleared": 0.55, "previous": 0.4, "candidate": 0.3}


def write_samples(folder: Path) -> None:
    rng = np.random.default_rng(0)
    positive = rng.random(CASES) < 0.7
    cases = pd.DataFrame({"case_id": [f"SYN-{number:04}" for number in range(1, CASES + 1)]})
    write_csv(cases.assign(ER=np.where(positive, "positive", "negative"), synthetic="true"), folder / "cases.csv")
    appearance = rng.normal(2.4 * (positive - 0.5))
    for version, noise in NOISE.items():
        write_csv(cases.assign(ER=expit(1.4 * rng.normal(appearance, noise)).round(4)), folder / f"{version}.csv")
