"""A biomarker with levels in a comparison."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from device.decision import Thresholds
from validation.analysis.flow import ByClass, Flow
from validation.endpoints.comparison import CANDIDATE, Compared, ComparisonTerms, Standalone
from validation.endpoints.nominal import findings, power
from validation.endpoints.nominal.biomarker import LevelledBiomarker, Nominal, Question
from validation.endpoints.nominal.performance import LevelPerformance, LevelSample
from validation.findings import Finding, finding
from validation.protocol.criteria import Margin
from validation.stats.estimate import Integers, Intervals
from validation.stats.levels import OF_THE_TABLE, Graded, compare_levels
from validation.stats.paired import Paired
from validation.stats.power import cases_for_perfect

OF_A_CLASS = ("sensitivity", "false_negative_rate")
NOTABLE_LOSS = 0.10
"""Twice a binary biomarker's, since cases move between neighbouring levels with every new version."""


class LevelStandalone(Standalone, LevelPerformance):
    has_probabilities: bool


class ComparedLevels(LevelledBiomarker, Compared):
    def standalone(self, terms: ComparisonTerms, answers: pd.DataFrame, thresholds: Thresholds) -> LevelStandalone:
        sample = LevelSample.of(self, answers)
        performance = sample.performance(terms.intervals)
        return LevelStandalone(**dict(performance), has_probabilities=sample.probabilities is not None)

    def differences(
        self, terms: ComparisonTerms, candidate: pd.DataFrame, baseline: pd.DataFrame, has_calls: bool
    ) -> dict[str, Paired]:
        questions = {metric: Question(metric) for metric in self.overall}
        questions |= {_key_of(level): Question("sensitivity", self.chosen("level", level)) for level in self.levels}
        questions |= {criterion.key: self.question(criterion) for criterion in terms.criteria}
        new, old = LevelSample.of(self, candidate), LevelSample.of(self, baseline)
        return {key: new.less(old, question, terms.intervals) for key, question in questions.items()}

    def resting_on(self, criterion: Margin, test: ByClass) -> tuple[int, ...]:
        question, sizes = self.question(criterion), np.array(list(test.sizes.values()))
        if criterion.metric == "auc":
            return tuple(power.in_classes(question, sizes).tolist()[::-1])
        return () if criterion.metric in OF_THE_TABLE else (power.denominator(question, sizes)[0],)

    def foresee(self, terms: ComparisonTerms, flow: Flow) -> Iterator[Finding]:
        test = flow.sets["test"]
        yield from findings.about_design(terms.name, test, terms.criteria)
        for criterion in terms.criteria:
            if criterion.judge == "bound" and criterion.margin:
                yield from self._too_few_cases(criterion, np.array(list(test.sizes.values())), terms.intervals)

    def _too_few_cases(self, criterion: Margin, sizes: Integers, intervals: Intervals) -> Iterator[Finding]:
        """Says so if a copy of the baseline would fail the criterion."""
        question = self.question(criterion)
        classes, (cases, of) = power.in_classes(question, sizes), power.denominator(question, sizes)
        if criterion.metric in OF_THE_TABLE:
            reference = np.arange(len(classes)).repeat(classes)
            flawless = Graded(len(classes), reference, reference)
            reach = compare_levels(criterion.metric, flawless, flawless, intervals).difference.lower
            needed = None if reach is None else int(np.ceil(cases * -reach / criterion.margin))
        else:
            if criterion.metric == "auc":
                cases, of = min(zip(classes.tolist(), ("negatives", "positives"), strict=True))
            needed = cases_for_perfect(criterion.margin, False, Intervals(confidence=intervals.confidence))
        if needed and cases < needed:
            yield finding("too-few-for-margin", criterion=criterion.id, needed=needed, of=of, cases=cases)

    def findings(
        self,
        terms: ComparisonTerms,
        answers: Mapping[str, pd.DataFrame],
        devices: Mapping[str, Standalone],
        differences: Mapping[str, Mapping[str, Paired]],
    ) -> Iterator[Finding]:
        samples = {role: LevelSample.of(self, rows) for role, rows in answers.items()}
        # A baseline that is read from the wrong column would let any candidate pass.
        for role, sample in samples.items():
            yield from findings.misread(terms.name, sample, role)
        yield from findings.about_usefulness(terms.name, samples[CANDIDATE], CANDIDATE)
        for role, found in differences.items():
            judging = [criterion for criterion in terms.criteria if role in terms.rivals[criterion.id]]
            # To beat a useless baseline shows something. To be no worse than one does not.
            if any(criterion.margin for criterion in judging):
                yield from findings.by_chance(terms.name, samples[role], role)
            if judging:
                yield from self._unjudged_losses(terms.name, role, judging, found)
        yield from self._within_margin_of_a_constant(terms, samples[CANDIDATE], devices)

    def _unjudged_losses(
        self, name: str, role: str, criteria: Sequence[Margin], differences: Mapping[str, Paired]
    ) -> Iterator[Finding]:
        watched = [self.question(each).chosen for each in criteria if each.metric in OF_A_CLASS]
        for place, level in enumerate(self.levels):
            found = differences[_key_of(level)]
            lost = found.difference.upper is not None and found.difference.upper < -NOTABLE_LOSS
            if lost and not any(chosen is not None and chosen[place] and chosen.sum() == 1 for chosen in watched):
                values = {"now": found.first.value, "was": found.second.value}
                yield finding("level-regressed", biomarker=name, role=role, level=level, **values)

    def _within_margin_of_a_constant(
        self, terms: ComparisonTerms, test: LevelSample, devices: Mapping[str, Standalone]
    ) -> Iterator[Finding]:
        constants = findings.constant_answers(self, np.bincount(test.graded.reference, minlength=len(self.levels)))
        for criterion in terms.criteria:
            metric = criterion.metric
            if criterion.qualifiers or metric == "trr" or self.measures[metric].better == "lower":
                continue
            best = max(each.estimate(Question(metric), terms.intervals).value or 0 for each in constants.values())
            rivals = [devices[role].metrics[metric].value for role in terms.rivals[criterion.id]]
            if all(value is not None and best >= value - criterion.margin for value in rivals):
                yield finding("constant-within-margin", criterion=criterion.id, metric=metric, value=best)


def _key_of(level: str) -> str:
    return f"sensitivity:level={level}"


class ComparedNominal(ComparedLevels, Nominal):
    """A biomarker whose levels have no order, in a comparison."""


BIOMARKER = ComparedNominal
