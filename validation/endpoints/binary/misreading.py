"""Signs that the wrong column was read as the scores. They are pointed out, and nothing is repaired."""

from collections.abc import Iterator

import pandas as pd

from validation.endpoints.binary.performance import Sample
from validation.findings import Finding, finding
from validation.stats.auc import auc


def misread(name: str, set_name: str, cases: pd.DataFrame, role: str = "device") -> Iterator[Finding]:
    sample, about = Sample.of(cases), {"biomarker": name, "set": set_name, "role": role}
    area = auc(sample.positive, sample.scores, 0.95)
    if area.value == 1 and (sample.scores == sample.positive).all():
        yield finding("scores-equal-reference", **about)
    if area.value is not None and area.value < 0.4 and (area.value < 0.25 or (area.upper or 1) < 0.5):
        ranked = cases.assign(score=sample.scores).dropna(subset="score").sort_values(["score", "case_id"])
        low = ranked[ranked["reference"] == "positive"].iloc[0]
        high = ranked[ranked["reference"] == "negative"].iloc[-1]
        examples = {"positive": low["case_id"], "low": low["score"], "negative": high["case_id"], "high": high["score"]}
        yield finding("scores-reversed", **about, auc=area.value, **examples)
