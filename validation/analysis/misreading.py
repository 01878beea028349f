"""Signs that the wrong column was read as the scores. They are pointed out, and nothing is repaired."""

from collections.abc import Iterator

import pandas as pd

from validation.analysis.performance import Sample
from validation.stats.auc import auc


def misread(name: str, set_name: str, cases: pd.DataFrame, score: str = "score") -> Iterator[str]:
    sample = Sample.of(cases, score=score)
    area = auc(sample.positive, sample.scores, 0.95)
    if area.value == 1 and (sample.scores == sample.positive).all():
        yield f"{name} scores equal the reference labels on the {set_name} set. Check the score column."
    if area.value is not None and area.value < 0.4 and (area.value < 0.25 or (area.upper or 1) < 0.5):
        ranked = cases.assign(score=sample.scores).dropna(subset="score").sort_values(["score", "case_id"])
        low = ranked[ranked["reference"] == "positive"].iloc[0]
        high = ranked[ranked["reference"] == "negative"].iloc[-1]
        yield (
            f"{name} scores run the wrong way (AUC {area.value:.2f} on the {set_name} set): the positive "
            f"{low['case_id']} has {low['score']:.3g} and the negative {high['case_id']} has {high['score']:.3g}. "
            "Check the score column and the meaning of the labels; nothing was reversed."
        )
