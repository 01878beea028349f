"""A synthetic clinical study, and a quiet half year at its labs, for the ready-made protocol."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from validation.record.tables import write_csv

BASELINE = """\
# The clinical study whose record, baseline/, is the yardstick. Its table is synthetic.
kind: clinical
id: CLINICAL-001
title: Clinical performance for ER
seed: 1
cases: {file: baseline.csv, id: case_id, site: site}
device:
  name: Sample model
  version: "1.0"
  scores: {file: baseline.csv, id: case_id, columns: {ER: er_score}}
biomarkers:
  ER: {reference: er_status, thresholds: {negative: 0.2, positive: 0.6}}
thresholds: {method: fixed}
acceptance:
  - {id: ER-1, biomarker: ER, metric: accuracy, at_least: 0.88}
  - {id: ER-2, biomarker: ER, metric: trr, at_least: 0.60}
"""


def write_samples(folder: Path) -> None:
    rng = np.random.default_rng(0)
    (folder / "baseline.yaml").write_text(BASELINE, encoding="utf-8")
    write_csv(_cases(rng, "SYN", 600), folder / "baseline.csv")
    routine = _cases(rng, "SYN-R", 800)
    routine.insert(1, "date", np.datetime64("2026-01-05") + np.sort(rng.integers(0, 180, len(routine))))
    routine["er_status"] = routine["er_status"].where(rng.random(len(routine)) < 0.3, "")
    write_csv(routine, folder / "results.csv")


def _cases(rng: np.random.Generator, prefix: str, count: int) -> pd.DataFrame:
    site, positive = rng.choice(3, count, p=[0.5, 0.3, 0.2]), rng.random(count) < 0.78
    scores = expit(1.4 * rng.normal(2.4 * (positive - 0.5) + np.array([0, 0.3, -0.2])[site])).round(4)
    columns = {
        "case_id": [f"{prefix}-{number + 1:04}" for number in range(count)],
        "site": np.array(["Lab A", "Lab B", "Lab C"])[site],
        "er_score": np.where(rng.random(count) < 0.01, np.nan, scores),
        "er_status": np.where(positive, "positive", "negative"),
        "synthetic": "true",
    }
    return pd.DataFrame(columns)
