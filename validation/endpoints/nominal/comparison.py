"""A biomarker with levels in a comparison."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from device.decision import Thresholds
from validation.analysis.flow import Flow
from validation.endpoints.comparison import CANDIDATE, Compared, ComparisonTerms, Standalone
from validation.endpoints.nominal import findings, power
from validation.endpoints.nominal.biomarker import LevelledBiomarker, Nominal, Question
from validation.endpoints.nominal.performance import LevelPerformance, LevelSample
from validation.findings import Finding, finding
from validation.protocol.criteria import Margin
from validation.stats.confusion import NO_LEVEL
from validation.stats.estimate import Integers, Intervals
from validation.stats.levels import OF_THE_TABLE, Graded, compare_levels
from validation.stats.paired import Paired
from validation.stats.power import cases_for_perfect

EACH_LEVEL_UP_TO = 12
"""With more levels, a row for each would not fit the figure of differences."""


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
        if len(self.levels) <= EACH_LEVEL_UP_TO:
            questions |= {f"sensitivity:level={level}": self._finding(level) for level in self.levels}
        questions |= {criterion.key: self.question(criterion) for criterion in terms.criteria}
        new, old = LevelSample.of(self, candidate), LevelSample.of(self, baseline)
        return {key: new.less(old, question, terms.intervals) for key, question in questions.items()}

    def _finding(self, level: str) -> Question:
        return Question("sensitivity", self.chosen("level", level))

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
        candidate = devices[CANDIDATE]
        assert isinstance(candidate, LevelStandalone)
        yield from findings.never_called(terms.name, samples[CANDIDATE], CANDIDATE)
        if not findings.beats_chance(candidate):
            yield finding("no-better-than-chance", biomarker=terms.name)
        constants = findings.constant_answers(
            self, np.bincount(samples[CANDIDATE].graded.reference, minlength=len(self.levels))
        )
        for criterion in terms.criteria:
            rivals = terms.rivals[criterion.id]
            if silent := [role for role in rivals if (samples[role].graded.calls == NO_LEVEL).all()]:
                yield finding("nothing-to-compare", criterion=criterion.id, roles=silent, biomarker=terms.name)
            elif (
                not criterion.qualifiers
                and criterion.metric != "trr"
                and self.measures[criterion.metric].better == "higher"
            ):
                question = Question(criterion.metric)
                best = max(each.estimate(question, terms.intervals).value or 0 for each in constants.values())
                values = [devices[role].metrics[criterion.metric].value for role in rivals]
                if all(value is not None and best >= value - criterion.margin for value in values):
                    yield finding("constant-within-margin", criterion=criterion.id, metric=criterion.metric, value=best)


class ComparedNominal(ComparedLevels, Nominal):
    """A biomarker whose levels have no order, in a comparison."""


BIOMARKER = ComparedNominal
