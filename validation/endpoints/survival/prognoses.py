"""A device's answers on some cases, measured against their follow-up."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from device.decision import Call
from validation.endpoints.probabilities import OF_PROBABILITIES, Forecast
from validation.endpoints.survival.biomarker import RATIOS, SurvivalBiomarker
from validation.endpoints.survival.endings import ENDINGS
from validation.record.tables import numbers
from validation.stats.c_index import c_index
from validation.stats.cox import hazard_ratio
from validation.stats.estimate import Bools, Estimate, Floats, Integers, Intervals, proportion
from validation.stats.follow_up import FollowUp, risk_among
from validation.stats.influential import Influenced

_QUALIFIED = ":category="


def follow_up_of(cases: pd.DataFrame) -> FollowUp:
    """The whole of it, whatever the horizon."""
    return FollowUp(numbers(cases["reference:time"]), pd.Index(ENDINGS).get_indexer(pd.Index(cases["reference"])))


def key_of(metric: str, category: str) -> str:
    """As a criterion's `key`."""
    return f"{metric}{_QUALIFIED}{category}"


def keys_of(biomarker: SurvivalBiomarker) -> list[str]:
    """Of all that a criterion could name."""
    names = list(biomarker.categories)
    by_category = {"risk": names, **dict.fromkeys(RATIOS, names[1:])}
    return [
        key
        for metric in biomarker.measures
        for key in ([key_of(metric, name) for name in by_category[metric]] if metric in by_category else [metric])
    ]


def adjusting_of(biomarker: SurvivalBiomarker, cases: pd.DataFrame) -> Floats:
    """A column for each number, and for each category but the first. NaN where a case has no value."""
    terms = [np.empty((len(cases), 0))]
    for column in biomarker.adjust_for:
        labels = cases.get(f"reference:category:{column}")
        if labels is not None and (labels != "").any():
            codes, levels = pd.factorize(labels.mask(labels == ""), sort=True)
            # One category alone keeps its column, which still tells the cases without a value.
            indicators = codes[:, None] == np.arange(len(levels) > 1, len(levels))
            terms.append(np.where(codes[:, None] < 0, np.nan, indicators))
        else:
            terms.append(numbers(cases.get(f"reference:number:{column}", pd.Series("", cases.index)))[:, None])
    return np.hstack(terms)


@dataclass(frozen=True)
class Prognoses:
    """Rows of `cases.csv` as the arrays that statistics take."""

    biomarker: SurvivalBiomarker
    follow_up: FollowUp
    """Cut at the horizon."""
    answered: Bools
    scores: Floats
    categories: Integers
    """Each case's place in the biomarker's list, or -1."""
    adjusting: Floats

    @classmethod
    def of(cls, biomarker: SurvivalBiomarker, cases: pd.DataFrame) -> Self:
        return cls(
            biomarker,
            follow_up_of(cases).until(biomarker.horizon),
            (cases["call"] != Call.NO_RESULT.value).to_numpy(),
            numbers(cases["score"]),
            pd.Index(list(biomarker.categories), dtype=str).get_indexer(pd.Index(cases["call"])),
            adjusting_of(biomarker, cases),
        )

    @classmethod
    def constant(cls, biomarker: SurvivalBiomarker, cases: pd.DataFrame, category: str | None) -> Self:
        """Of a device that gives every case this category, and the cohort's risk as its score."""
        found = cls.of(biomarker, cases.assign(call=category or "", score=0.0))
        return replace(found, scores=found.forecast.constant().probabilities) if biomarker.probabilities else found

    def __getitem__(self, rows: Bools) -> Self:
        arrays = self.answered[rows], self.scores[rows], self.categories[rows], self.adjusting[rows]
        return type(self)(self.biomarker, self.follow_up.among(rows), *arrays)

    @property
    def events(self) -> int:
        return int(self.follow_up.events.sum())

    @property
    def adjustable(self) -> Bools:
        return np.asarray(np.isfinite(self.adjusting).all(axis=1))

    @property
    def forecast(self) -> Forecast:
        return Forecast(self.follow_up, self.scores, self.biomarker.horizon)

    def estimate(self, key: str, intervals: Intervals) -> Estimate:
        if key == "trr":
            return proportion(int(self.answered.sum()), len(self.answered), intervals)
        return self.measure(key, intervals.confidence).estimate

    def measure(self, key: str, confidence: float) -> Influenced:
        """Any metric but `trr`, over the cases with a result."""
        metric, _, name = key.partition(_QUALIFIED)
        if metric in OF_PROBABILITIES:
            return self.forecast.measure(metric, confidence)
        if metric == "c_index":
            scored = self[self.scored]
            if not len(scored.scores):
                return Influenced.undefined("no case has a score")
            return c_index(scored.follow_up, scored.scores, confidence)
        category, adjusted = list(self.biomarker.categories).index(name), metric == "adjusted_hazard_ratio"
        called = self[(self.categories >= 0) & (self.adjustable | (not adjusted))]
        if metric in RATIOS:
            adjusting = called.adjusting if adjusted else None
            return hazard_ratio(called.follow_up, called.categories, category, confidence, adjusting)
        assert self.biomarker.horizon
        return risk_among(called.follow_up, called.categories == category, self.biomarker.horizon, confidence)

    @property
    def scored(self) -> Bools:
        return np.isfinite(self.scores)

    def ranking(self, confidence: float, of_scores: Estimate | None = None) -> Estimate:
        """The C index of the scores, which may be known already, or of the categories where there are no scores."""
        if self.scored.any():
            return of_scores or self.measure("c_index", confidence).estimate
        ranks = np.where(self.categories < 0, np.nan, self.categories)
        return replace(self, scores=ranks).measure("c_index", confidence).estimate
