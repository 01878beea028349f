"""`kind: precision`: repeat scans of the same cases."""

from collections.abc import Iterator
from typing import Literal, Self

from pydantic import Field, model_validator

from device.decision import Thresholds
from device.schema import Frozen
from validation.protocol.base import Protocol
from validation.protocol.criteria import Limit, criteria_problems, unknown_name
from validation.protocol.device import Device
from validation.protocol.fields import Name
from validation.protocol.text import place_of
from validation.stats.agreement import AgreementMetric

ALL, REPEATS = "all", "repeats"
LOWER_IS_BETTER = ("opposite_call_rate", "score_sd")


class RepeatedBiomarker(Frozen):
    thresholds: Thresholds | None = None
    """For a score table. A bundle is studied with its own."""


class PrecisionCriterion(Limit):
    metric: AgreementMetric
    """What is measured over pairs of scans of one case."""
    at_most: float | None = Field(None, ge=0)
    """Judged on the upper confidence bound."""
    across: Name = ALL
    """Which pairs count: `all`, `repeats` (alike in every factor), or a factor in which they differ."""

    @model_validator(mode="after")
    def _right_way_round(self) -> Self:
        self.require_side(lower_is_better=self.metric in LOWER_IS_BETTER)
        if self.metric != "score_sd" and self.limit > 1:
            raise ValueError(f"{self.metric} is a share from 0 to 1")
        return self


class PrecisionProtocol(Protocol):
    """Whether a case gets the same call and score each time it is scanned. No reference labels are needed."""

    kind: Literal["precision"]
    device: Device
    """The model under test. Its table has a row for every scan."""
    factors: list[Name] = []
    """Columns of that table that say how each scan was made, such as scanner, operator and site."""
    biomarkers: dict[Name, RepeatedBiomarker] = Field(min_length=1)
    """By name."""
    acceptance: list[PrecisionCriterion] = Field(min_length=1)
    """The study passes only if all are met."""

    def problems(self) -> Iterator[str]:
        yield from criteria_problems(self.acceptance, self.biomarkers)
        scores = self.device.scores
        if scores and (scores.pool or not scores.slide):
            yield f"{place_of(scores.id)}each scan counts by itself: name their column with `slide`, and do not pool."
        if self.device.table.exclude_unscored:
            yield f"{place_of(self.device.table.id)}every failed scan counts, so drop exclude_unscored."
        for name, biomarker in self.biomarkers.items():
            if scores:
                yield from unknown_name(name, f"among the score columns of {self.device.name}", scores.columns)
            if bool(scores) != bool(biomarker.thresholds):
                needs = "needs thresholds" if scores else "takes its thresholds from the bundle"
                yield f"{place_of(name)}{name} {needs}."
        for position, factor in enumerate(self.factors):
            if factor in (ALL, REPEATS, *self.factors[:position]):
                yield f'{place_of(factor)}"{factor}" is taken. List a factor once, and not as {ALL} or {REPEATS}.'
        for criterion in self.acceptance:
            yield from unknown_name(criterion.across, f"{ALL}, {REPEATS} or a factor", [ALL, REPEATS, *self.factors])
