"""`kind: precision`: repeat scans of the same cases."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from validation.endpoints import able_to
from validation.endpoints.endpoint import metric_problems
from validation.endpoints.precision import ALL, REPEATS, PrecisionCriterion, PrecisionTerms, Repeated
from validation.protocol.criteria import criteria_problems, unknown_name
from validation.protocol.fields import Name
from validation.protocol.text import place_of
from validation.scoring import AnyDevice
from validation.studies.trial import TrialProtocol


class PrecisionProtocol(TrialProtocol):
    """Whether a case gets the same call and score each time it is scanned. No reference labels are needed."""

    kind: Literal["precision"]
    device: AnyDevice
    """The model under test. Its table has a row for every scan."""
    factors: list[Name] = []
    """Columns of that table that say how each scan was made, such as scanner, operator and site."""
    biomarkers: dict[Name, Annotated[Repeated, able_to("precision")]] = Field(min_length=1)
    """By name. Each may have its own `type`."""
    acceptance: list[PrecisionCriterion] = Field(min_length=1)
    """The study passes only if all are met."""

    def terms(self, name: str) -> PrecisionTerms:
        criteria = [each for each in self.acceptance if each.biomarker == name]
        return PrecisionTerms(name, criteria, self.intervals, self.factors)

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        yield from criteria_problems(self.acceptance, self.biomarkers)
        yield from metric_problems(self.acceptance, self.biomarkers, self.device.has_scores)
        yield from self.device.problems(self.biomarkers, None)
        if self.device.table.exclude_unscored:
            yield f"{place_of(self.device.table.id)}every failed scan counts, so drop exclude_unscored."
        yield from self.device.unfitted_problems(self.biomarkers)
        for name, biomarker in self.biomarkers.items():
            yield from biomarker.problems(self.terms(name))
        for position, factor in enumerate(self.factors):
            if factor in (ALL, REPEATS, *self.factors[:position]):
                yield f'{place_of(factor)}"{factor}" is taken. List a factor once, and not as {ALL} or {REPEATS}.'
        for criterion in self.acceptance:
            yield from unknown_name(criterion.across, f"{ALL}, {REPEATS} or a factor", [ALL, REPEATS, *self.factors])
