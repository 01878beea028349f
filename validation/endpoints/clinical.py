"""What a clinical study asks of an endpoint."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import pandas as pd

from device.decision import Call
from device.schema import Frozen
from validation.analysis.flow import Flow
from validation.analysis.listings import Listing
from validation.endpoints.endpoint import OwnRule, Referenced
from validation.findings import Finding
from validation.protocol.criteria import MetricChoice, MetricLimit
from validation.protocol.thresholds import SampleSize, ThresholdMethod
from validation.record.devices import OperatingPoint
from validation.stats.estimate import Estimate, Intervals


@dataclass(frozen=True)
class ClinicalTerms:
    """All that the protocol says about one biomarker outside its own section."""

    name: str
    criteria: Sequence[MetricLimit]
    intervals: Intervals
    fitting: ThresholdMethod | None
    sample_size: SampleSize | None
    smallest_subgroup: int
    has_sites: bool
    has_scores: bool
    makes_calls: bool
    """The device makes its calls without thresholds from the protocol."""


class Accounting(Frozen):
    """The part of a biomarker's results that does not depend on its type. Each endpoint adds its own to it."""

    flow: Flow
    no_results: dict[str, int]
    """Test cases by the key of the reason."""
    characteristics: dict[str, dict[str, dict[str, int]]]
    """Cases by factor, group and set."""


@dataclass(frozen=True)
class Answered:
    """One biomarker's rows of `cases.csv`. `score` is a number, and every other cell is text."""

    cases: pd.DataFrame
    test: pd.DataFrame
    groups: Mapping[str, Mapping[str, pd.DataFrame]]
    """The test cases by factor and subgroup, in the report's order."""
    restored: Mapping[str, pd.DataFrame]
    """By exclusion, the cases that it took from the test set."""
    point: OperatingPoint


class Outlook(NamedTuple):
    expected: float
    power: float
    test_cases_needed: int | None
    """For `TARGET_POWER`, in a test set like this one. None where the expected value does not beat the limit."""


class Validated(Referenced):
    """Among its `measures` is `trr`, the share of cases with a definite result."""

    checklist: ClassVar[str] = "stard"
    """The reporting guideline that suits it, in `reports/checklists`."""

    @abstractmethod
    def estimate(self, criterion: MetricChoice, cases: pd.DataFrame, intervals: Intervals) -> Estimate:
        """The criterion's metric on these cases: the test set, or a subgroup of it."""

    @abstractmethod
    def analyse(self, terms: ClinicalTerms, answered: Answered, accounting: Accounting) -> Accounting:
        """Everything that the endpoint's part of the report shows."""

    @abstractmethod
    def foresee(self, terms: ClinicalTerms, flow: Flow, test: pd.DataFrame) -> Iterator[Finding]:
        """What follows from the protocol and the references alone. `check` shows it, and the results have it too."""

    @abstractmethod
    def inspect(self, terms: ClinicalTerms, cases: pd.DataFrame, set_name: str) -> Iterator[Finding]:
        """Signs that the answers for one set were misread. Before the run, it is never shown the test set."""

    @abstractmethod
    def findings(self, terms: ClinicalTerms, answered: Answered, results: Accounting) -> Iterator[Finding]:
        """What follows from the results that `analyse` gave."""

    @abstractmethod
    def outlook(self, criterion: MetricLimit, test: pd.DataFrame, intervals: Intervals) -> Outlook | None:
        """The criterion's power, if the protocol says what to expect. `test` has references, and no answers."""

    def problems(self, terms: ClinicalTerms) -> Iterator[str]:
        """What is wrong between this section and the others."""
        yield from ()

    def short_form_problems(self, terms: ClinicalTerms) -> Iterator[str]:
        """Why it cannot say which cases are discordant."""
        if not self.calls_the_reference:
            yield f"the short form lists discordant cases, and a {self.type} biomarker has none. Remove `report.form`."

    def discordant(self, terms: ClinicalTerms, test: pd.DataFrame) -> pd.DataFrame:
        """The test cases whose definite result disagrees with the reference."""
        return test[(test["call"] != test["reference"]) & ~self.undecided(test)]

    def undecided(self, test: pd.DataFrame) -> "pd.Series[bool]":
        return test["call"] == Call.NO_RESULT.value

    def rule_problems(self, name: str, rule: OwnRule) -> Iterator[str]:
        yield from ()

    def describe(self, terms: ClinicalTerms, flow: Flow) -> Iterator[Listing]:
        """Its own tables for `check`."""
        yield from ()

    def operating_point(self, terms: ClinicalTerms, rule: OwnRule, threshold_set: pd.DataFrame) -> OperatingPoint:
        """The thresholds to call the test set with, stated or fitted. It is never handed a test case."""
        return OperatingPoint(biomarker=terms.name)
