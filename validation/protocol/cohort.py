"""How cases get their reference labels and their groups."""

from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import pairwise
from typing import Literal, Self

from pydantic import Field, model_validator

from device.schema import Frozen
from validation.protocol.base import Protocol
from validation.protocol.criteria import Limit
from validation.protocol.fields import Name, Several, Statement
from validation.protocol.tables import CaseTable
from validation.protocol.text import place_of
from validation.stats.metrics import METRICS, NEEDS_POSITIVE_CALLS, Metric

Meaning = Literal["positive", "negative", "none"]


class Biomarker(Frozen):
    reference: Several[Name]
    """The column of true status. Of several, the first conclusive one counts."""
    reference_method: Statement | None = None
    """How the true status was found."""
    cutoff: Statement | None = None
    """What the reference method calls positive."""
    gold_standard: bool = True
    """If false, the report speaks of percent agreement instead of sensitivity, specificity and accuracy."""
    values: dict[str, Meaning] | None = None
    """The meaning of each raw value. It replaces the usual spellings of positive and negative."""
    secondary_references: dict[Name, Several[Name]] = {}
    """Other references by name. A clinical study reports each against the same calls."""
    exclude_disagreeing: list[Name] | None = Field(None, min_length=2, max_length=2)
    """Two label columns. Cases where they conclusively differ are left out. A clinical study also reports them kept."""
    population_ratio: Decimal | None = Field(None, gt=0, le=10_000, max_digits=20)
    """Positives per negative in the population. A study that draws sets does so at this ratio."""
    calls: Literal["both", "negative-only"] = "both"
    """A negative-only biomarker is never called positive."""

    @property
    def negative_only(self) -> bool:
        return self.calls == "negative-only"

    @property
    def metrics(self) -> list[Metric]:
        """Those that its calls can have."""
        return [metric for metric in METRICS if not (self.negative_only and metric in NEEDS_POSITIVE_CALLS)]

    @property
    def columns(self) -> list[str]:
        secondary = [column for columns in self.secondary_references.values() for column in columns]
        return list(dict.fromkeys([*self.reference, *secondary, *(self.exclude_disagreeing or [])]))


def metric_problems(criteria: Iterable[Limit], biomarkers: Mapping[str, Biomarker]) -> Iterator[str]:
    for criterion in criteria:
        if (biomarker := biomarkers.get(criterion.biomarker)) and criterion.metric not in biomarker.metrics:
            yield f"{place_of(criterion.id)}{criterion.biomarker} is negative-only, so it has no {criterion.metric}."


class Factor(Frozen):
    """A way to group cases. Unknown values, and values outside the edges, get groups of their own."""

    column: Name | None = None
    """The column that holds the group, or the number to cut at `edges`."""
    edges: list[float] | None = Field(None, min_length=1)
    """Where each group starts, rising."""
    derived: Literal["molecular-subtype", "overall-stage"] | None = None
    """Subtype from the ER, PR and HER2 references, or stage without its letter."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.column is None) != (self.derived == "molecular-subtype"):
            raise ValueError("give a column, except for molecular-subtype, which takes none")
        if self.edges and (self.derived or any(low >= high for low, high in pairwise(self.edges))):
            raise ValueError("edges must rise, and do not go with derived")
        return self


class CohortProtocol(Protocol):
    """A protocol about labelled cases."""

    cases: CaseTable
    """The clinical table."""
