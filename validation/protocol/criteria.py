"""Acceptance criteria."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from device.schema import Frozen
from validation.protocol.fields import Name, Statement
from validation.protocol.text import place_of
from validation.wording import did_you_mean


class Criterion(Frozen):
    """What every criterion has, whatever it measures."""

    id: Name
    """Unique in the protocol."""
    biomarker: Name
    """The biomarker that it is about."""
    rationale: Statement | None = None
    """Why this limit."""


class Limit(Criterion):
    """A criterion that holds a metric to a limit."""

    metric: str
    at_least: float | None = Field(None, ge=0, le=1)
    """Judged on the lower confidence bound."""
    at_most: float | None = Field(None, ge=0, le=1)
    """Judged on the upper confidence bound."""
    judge: Literal["bound", "estimate"] = "bound"
    """`estimate` ignores the interval. Page one says so."""

    @model_validator(mode="after")
    def _one_side(self) -> Self:
        if (self.at_least is None) == (self.at_most is None):
            raise ValueError("give exactly one of at_least and at_most")
        return self

    def require_side(self, *, lower_is_better: bool) -> Self:
        """On its other side a limit would pass the worst device."""
        if lower_is_better != (self.at_least is None):
            raise ValueError(f"{self.metric} takes {'at_most' if lower_is_better else 'at_least'}")
        return self

    @property
    def limit(self) -> float:
        limit = self.at_most if self.at_least is None else self.at_least
        assert limit is not None
        return limit


def unknown_name(name: str, what: str, valid: Collection[str]) -> Iterator[str]:
    if name not in valid:
        yield f'{place_of(name)}"{name}" is not {what}.{did_you_mean(name, valid)}'


def criteria_problems(criteria: Sequence[Criterion], biomarkers: Collection[str]) -> Iterator[str]:
    """Nothing passes by default: every biomarker needs a criterion, and every criterion a biomarker."""
    seen: Counter[str] = Counter()
    for criterion in criteria:
        seen[criterion.id] += 1
        if seen[criterion.id] == 2:
            yield f'{place_of(criterion.id)}the criterion id "{criterion.id}" is used twice.'
        yield from unknown_name(criterion.biomarker, "a biomarker of this protocol", biomarkers)
    for name in biomarkers:
        if all(criterion.biomarker != name for criterion in criteria):
            yield f'{place_of(name)}"{name}" has no acceptance criterion. Every biomarker needs one.'
