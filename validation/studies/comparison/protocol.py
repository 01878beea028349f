"""`kind: comparison`: a candidate against baselines on the same cases."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from device.decision import Thresholds
from device.schema import Frozen
from validation.protocol.cohort import Biomarker, CohortProtocol, metric_problems
from validation.protocol.criteria import Criterion, Limit, criteria_problems, unknown_name
from validation.protocol.device import Device
from validation.protocol.fields import Name, Several
from validation.protocol.text import place_of
from validation.stats.metrics import Metric
from validation.studies.clinical.protocol import ERROR_RATES

CANDIDATE = "candidate"


class Baseline(Device):
    thresholds: dict[Name, Thresholds] = {}
    """By biomarker, for a score table. Without them it takes the candidate's. A bundle keeps its own."""


class ComparedBiomarker(Biomarker):
    thresholds: Thresholds | None = None
    """The candidate's. A bundle has its own, which these override. A score table without any is compared on AUC."""


class FixedThresholds(Frozen):
    method: Literal["fixed"] = "fixed"
    """Nothing is fitted: refitting would hide a shift in the scores."""


class NonInferiority(Criterion):
    metric: Metric
    """What is compared."""
    margin: float = Field(ge=0, lt=1)
    """How much worse the candidate may be, in the metric's own units. 0 asks it to be better."""
    baselines: Several[Name] | None = None
    """Those that it must hold against. By default, all."""
    judge: Literal["bound", "estimate"] = "bound"
    """`estimate` ignores the interval. Page one says so."""

    @property
    def as_limit(self) -> Limit:
        """The same, as a limit on the candidate's value minus the baseline's."""
        side = {"at_most": self.margin} if self.metric in ERROR_RATES else {"at_least": 0 - self.margin}
        fields: dict[str, Any] = {key: value for key, value in self if key in Limit.model_fields} | side
        return Limit.model_construct(**fields)  # unchecked, since a protocol's own limits cannot be negative


class ComparisonProtocol(CohortProtocol):
    """Whether a candidate is no worse than the versions before it. Every case is a test case."""

    kind: Literal["comparison"]
    device: Device
    """The candidate."""
    baselines: dict[Name, Baseline] = Field(min_length=1)
    """By a name such as `cleared` or `previous`."""
    biomarkers: dict[Name, ComparedBiomarker] = Field(min_length=1)
    """Any binary biomarkers, by name."""
    thresholds: FixedThresholds = FixedThresholds()
    """Always fixed."""
    acceptance: list[NonInferiority] = Field(min_length=1)
    """The study passes only if all are met."""

    @property
    def devices(self) -> dict[str, Device]:
        return {CANDIDATE: self.device, **self.baselines}

    def stated_thresholds(self, role: str) -> dict[str, Thresholds]:
        """What the protocol gives a device to call with, by biomarker."""
        shared = {name: each.thresholds for name, each in self.biomarkers.items() if each.thresholds}
        if role == CANDIDATE:
            return shared
        baseline = self.baselines[role]
        return {} if baseline.bundle else shared | baseline.thresholds

    def compares_calls(self, baseline: str, biomarker: str) -> bool:
        """Whether both it and the candidate have thresholds."""
        return all(
            self.devices[role].bundle or biomarker in self.stated_thresholds(role) for role in (CANDIDATE, baseline)
        )

    def rivals(self, criterion: NonInferiority) -> list[str]:
        return criterion.baselines or list(self.baselines)

    def problems(self) -> Iterator[str]:
        yield from self.device.problems(self.biomarkers, self.cases)
        for role, baseline in self.baselines.items():
            yield from baseline.problems(self.biomarkers, self.cases)
            for name in baseline.thresholds:
                yield from unknown_name(name, "a biomarker of this protocol", self.biomarkers)
            if role == CANDIDATE:
                yield f'{place_of(role)}"{role}" stands for the device under test. Give this baseline another name.'
            if baseline.bundle and baseline.thresholds:
                yield f"{place_of(role)}{role} is a bundle, and is compared as it was frozen. Drop its thresholds."
        yield from criteria_problems(self.acceptance, self.biomarkers)
        for criterion in self.acceptance:
            yield from self._criterion_problems(criterion)

    def _criterion_problems(self, criterion: NonInferiority) -> Iterator[str]:
        place, name, metric = place_of(criterion.id), criterion.biomarker, criterion.metric
        if name not in self.biomarkers:
            return
        yield from metric_problems([criterion.as_limit], self.biomarkers)
        for role in self.rivals(criterion):
            yield from unknown_name(role, "a baseline of this protocol", self.baselines)
            if metric != "auc" and role in self.baselines and not self.compares_calls(role, name):
                yield f"{place}{metric} needs calls: give both the candidate and {role} thresholds for {name}."
