"""What a comparison asks of an endpoint. Each device's answers come as the same rows of `cases.csv`."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from device.decision import Thresholds
from device.schema import Frozen
from validation.analysis.flow import ByClass, Flow
from validation.endpoints.endpoint import OwnRule, Referenced
from validation.findings import Finding
from validation.protocol.criteria import Margin
from validation.stats.estimate import Estimate, Intervals
from validation.stats.paired import Paired

CANDIDATE = "candidate"


@dataclass(frozen=True)
class ComparisonTerms:
    """All that the protocol says about one biomarker outside its own section."""

    name: str
    criteria: Sequence[Margin]
    rivals: Mapping[str, Sequence[str]]
    """By a criterion's id, the baselines that it must hold against."""
    intervals: Intervals


class Standalone(Frozen):
    """What one device achieves by itself. An endpoint may add what its figures need."""

    metrics: dict[str, Estimate]


class Compared(Referenced):
    @abstractmethod
    def standalone(self, terms: ComparisonTerms, answers: pd.DataFrame, thresholds: Thresholds) -> Standalone: ...

    @abstractmethod
    def differences(
        self, terms: ComparisonTerms, candidate: pd.DataFrame, baseline: pd.DataFrame, has_calls: bool
    ) -> dict[str, Paired]:
        """For each metric that needs no qualifier, and for each criterion's `key`."""

    @abstractmethod
    def foresee(self, terms: ComparisonTerms, flow: Flow) -> Iterator[Finding]:
        """What follows from the protocol and the references alone. `check` shows it, and the results have it too."""

    @abstractmethod
    def findings(
        self,
        terms: ComparisonTerms,
        answers: Mapping[str, pd.DataFrame],
        devices: Mapping[str, Standalone],
        differences: Mapping[str, Mapping[str, Paired]],
    ) -> Iterator[Finding]:
        """Each mapping is by role. `differences` has the baselines alone."""

    @property
    def guarded(self) -> Mapping[str, Collection[str]]:
        """The rates that must not grow much worse unseen, each with the metrics whose criteria would see it."""
        return {"trr": ["trr"]}

    def resting_on(self, criterion: Margin, test: ByClass) -> tuple[int, ...]:
        """For power: the cases that a share is of, or the two classes of an AUC. Nothing for any other metric."""
        return (test.total,) if criterion.metric in ("trr", "within") else ()

    def rule_problems(self, name: str, role: str, rule: OwnRule) -> Iterator[str]:
        yield from ()
