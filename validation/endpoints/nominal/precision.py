"""A biomarker with levels in a precision study."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from validation.endpoints.nominal.biomarker import KAPPA, NO_CALLS, OF_AN_ORDER, Levelled, Nominal, Question
from validation.endpoints.nominal.probabilities import probabilities_of
from validation.endpoints.precision import PrecisionTerms, Repeatability, Repeated
from validation.findings import Finding, finding
from validation.protocol.criteria import Measure
from validation.stats.agreement import Pairs, agreement, within_sd
from validation.stats.estimate import Bools, Estimate, Texts
from validation.stats.levels import against_rest, repeat_metric


class LevelRepeatability(Repeatability):
    has_probabilities: bool


class RepeatedLevels(Levelled, Repeated):
    @property
    def measures(self) -> Mapping[str, Measure]:
        some, spread = self.qualifiers, Measure("lower", (0, math.inf), "decimal", of_scores=True)
        return {
            "agreement": Measure(takes=some),
            "kappa": KAPPA,
            **(OF_AN_ORDER | {"score_sd": spread} if self.ordered else {}),
            "positive_agreement": Measure(needs=some),
            "negative_agreement": Measure(needs=some),
            "opposite_call_rate": Measure("lower", needs=some),
        }

    def agreement(self, terms: PrecisionTerms, pairs: Pairs, scans: pd.DataFrame) -> dict[str, Estimate]:
        scores, calls = scans["score"].to_numpy(float), self.numbered(scans["call"])

        def estimate(metric: str, chosen: Bools | None) -> Estimate:
            if chosen is not None:
                found = agreement(pairs, scores, against_rest(chosen, calls), terms.intervals)
                return next(value for name, value in found.items() if name == metric)
            if metric == "score_sd":
                return within_sd(pairs, scores, terms.intervals.confidence)
            return repeat_metric(metric, len(self.levels), pairs, calls, terms.intervals)

        questions = {metric: Question(metric) for metric, measure in self.measures.items() if not measure.needs}
        for level in self.levels:
            questions[f"positive_agreement:level={level}"] = Question("positive_agreement", self.chosen("level", level))
        questions |= {criterion.key: self.question(criterion) for criterion in terms.criteria}
        return {key: estimate(*question) for key, question in questions.items()}

    def extend(
        self, terms: PrecisionTerms, results: Repeatability, scans: pd.DataFrame, factors: Mapping[str, Texts]
    ) -> LevelRepeatability:
        return LevelRepeatability(**dict(results), has_probabilities=probabilities_of(scans, self.levels) is not None)

    def findings(self, terms: PrecisionTerms, results: Repeatability) -> Iterator[Finding]:
        called = results.calls.keys() - NO_CALLS
        if not called:
            yield finding("no-definite-scan", biomarker=terms.name)
        elif len(called) == 1:
            yield finding("one-level-among-scans", biomarker=terms.name, level=min(called))
        elif unseen := [level for level in self.levels if level not in called]:
            yield finding("level-not-among-scans", biomarker=terms.name, levels=unseen)
        yield finding("agreement-depends-on-borders")


class RepeatedNominal(RepeatedLevels, Nominal):
    """A biomarker whose levels have no order, over repeat scans."""


BIOMARKER = RepeatedNominal
