"""A binary biomarker whose scores may claim to be probabilities."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

import pandas as pd

from validation.analysis.findings import uncovered
from validation.cohort.sheet import Sheet
from validation.endpoints.binary.biomarker import BinaryBiomarker
from validation.endpoints.binary.performance import Sample
from validation.endpoints.probabilities import OF_PROBABILITIES, WANTED_OF_PROBABILITIES, Forecast, read_probabilities
from validation.findings import Finding
from validation.protocol.criteria import Measure, MetricChoice
from validation.protocol.text import place_of
from validation.wording import listed

Choice = TypeVar("Choice", bound=MetricChoice)


class ProbableBinary(BinaryBiomarker):
    probabilities: bool = False
    """The scores claim to be the probability of a positive reference. Their calibration is then measured."""

    @property
    def measures(self) -> Mapping[str, Measure]:
        return {**super().measures, **(OF_PROBABILITIES if self.probabilities else {})}

    def criterion_problems(self, criterion: MetricChoice, has_scores: bool) -> Iterator[str]:
        name, metric = criterion.biomarker, criterion.metric
        if metric in OF_PROBABILITIES and not self.probabilities:
            has = listed(self.measures, 30)
            yield f"{place_of(metric)}{metric} needs `probabilities: true` under {name}, which has {has}."
        else:
            yield from super().criterion_problems(criterion, has_scores)

    def read_scores(self, sheet: Sheet, columns: list[str]) -> Mapping[str, "pd.Series[float]"]:
        return read_probabilities(sheet, columns) if self.probabilities else super().read_scores(sheet, columns)

    def unjudged_probabilities(self, name: str, criteria: Iterable[MetricChoice]) -> Iterator[Finding]:
        if self.probabilities:
            yield from uncovered(name, (criterion.metric for criterion in criteria), WANTED_OF_PROBABILITIES)


def forecast_of(sample: Sample) -> Forecast:
    return Forecast.of_labels(sample.positive, sample.scores)


def besides_probabilities(criteria: Iterable[Choice]) -> list[Choice]:
    return [criterion for criterion in criteria if criterion.metric not in OF_PROBABILITIES]
