"""`kind: comparison`: a candidate against baselines on the same cases."""

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Literal

from pydantic import Field, create_model

from device.decision import Thresholds
from device.schema import Frozen
from validation.endpoints import able_to
from validation.endpoints.comparison import CANDIDATE, Compared, ComparisonTerms
from validation.endpoints.endpoint import metric_problems
from validation.protocol.cohort import CohortProtocol
from validation.protocol.criteria import Margin, criteria_problems, unknown_name
from validation.protocol.fields import Name, Several, Statement
from validation.protocol.text import place_of
from validation.protocol.variants import Variants
from validation.scoring import SOURCES, AnyDevice, choose_device, device_model
from validation.scoring.stated import StatedDevice


class Baseline(StatedDevice):
    thresholds: dict[Name, Thresholds] = {}
    """By biomarker, for a device that gives scores. Without them it takes the candidate's. A bundle keeps its own."""


@cache
def _as_baseline(device: type[StatedDevice]) -> type[StatedDevice]:
    return create_model(device.__name__.replace("Device", "Baseline"), __base__=(device, Baseline))


_BASELINES = Variants(
    lambda section: _as_baseline(choose_device(section)), lambda: [_as_baseline(device_model(name)) for name in SOURCES]
)


class FixedThresholds(Frozen):
    method: Literal["fixed"] = "fixed"
    """Nothing is fitted: refitting would hide a shift in the scores."""


class NonInferiority(Margin):
    baselines: Several[Name] | None = None
    """Those that it must hold against. By default, all."""


class ComparisonProtocol(CohortProtocol):
    """Whether a candidate is no worse than the versions before it. Every case is a test case."""

    kind: Literal["comparison"]
    device: AnyDevice
    """The candidate."""
    baselines: dict[Name, Annotated[Baseline, _BASELINES]] = Field(min_length=1)
    """By a name such as `cleared` or `previous`."""
    biomarkers: dict[Name, Annotated[Compared, able_to("comparison")]] = Field(min_length=1)
    """By name. Each may have its own `type`."""
    thresholds: FixedThresholds = FixedThresholds()
    """Always fixed."""
    different_slides: Statement | None = None
    """A reason to compare devices that were given different slides of a case, as when they use different scanners."""
    acceptance: list[NonInferiority] = Field(min_length=1)
    """The study passes only if all are met."""

    @property
    def devices(self) -> dict[str, StatedDevice]:
        return {CANDIDATE: self.device, **self.baselines}

    def stated_thresholds(self, role: str) -> dict[str, Thresholds]:
        """What the protocol gives a device to call with, by biomarker."""
        shared = {name: each.stated_thresholds for name, each in self.biomarkers.items() if each.stated_thresholds}
        if role == CANDIDATE:
            return shared
        baseline = self.baselines[role]
        return {} if baseline.keeps_thresholds else shared | baseline.thresholds

    def compares_calls(self, baseline: str, biomarker: str) -> bool:
        """False only if it or the candidate lacks thresholds that the biomarker needs."""
        return not self.biomarkers[biomarker].uses_thresholds or all(
            self.devices[role].makes_calls or biomarker in self.stated_thresholds(role)
            for role in (CANDIDATE, baseline)
        )

    def rivals(self, criterion: NonInferiority) -> list[str]:
        return criterion.baselines or list(self.baselines)

    def terms(self, name: str) -> ComparisonTerms:
        criteria = [criterion for criterion in self.acceptance if criterion.biomarker == name]
        return ComparisonTerms(name, criteria, {each.id: self.rivals(each) for each in criteria}, self.intervals)

    def problems(self) -> Iterator[str]:
        yield from self.device.problems(self.biomarkers, self.cases)
        yield from self.device.threshold_problems(self.biomarkers)
        with_thresholds = [name for name, biomarker in self.biomarkers.items() if biomarker.uses_thresholds]
        for role, baseline in self.baselines.items():
            yield from baseline.problems(self.biomarkers, self.cases)
            for name in baseline.thresholds:
                yield from unknown_name(name, "a biomarker of this protocol that has thresholds", with_thresholds)
            if role == CANDIDATE:
                yield f'{place_of(role)}"{role}" stands for the device under test. Give this baseline another name.'
            if baseline.keeps_thresholds and baseline.thresholds:
                yield f"{place_of(role)}{role} makes its own calls, and is compared as it is. Drop its thresholds."
        yield from criteria_problems(self.acceptance, self.biomarkers)
        for criterion in self.acceptance:
            yield from self._criterion_problems(criterion)

    def _criterion_problems(self, criterion: NonInferiority) -> Iterator[str]:
        place, name, metric = place_of(criterion.id), criterion.biomarker, criterion.metric
        for role in self.rivals(criterion):
            yield from unknown_name(role, "a baseline of this protocol", self.baselines)
        rivals = [role for role in self.rivals(criterion) if role in self.baselines]
        has_scores = all(self.devices[role].has_scores for role in (CANDIDATE, *rivals))
        yield from metric_problems([criterion], self.biomarkers, has_scores)
        measure = self.biomarkers[name].measures.get(metric) if name in self.biomarkers else None
        for role in rivals:
            if measure and not measure.of_scores and not self.compares_calls(role, name):
                yield f"{place}{metric} needs calls: give both the candidate and {role} thresholds for {name}."
