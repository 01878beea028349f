"""Where cases come from, and how they get their groups."""

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Literal, Self

from pydantic import Field, model_validator

from device.schema import Frozen
from validation.protocol.base import Protocol
from validation.protocol.fields import Name, Several
from validation.protocol.tables import CaseTable
from validation.protocol.text import place_of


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

    def problems(self, name: str, biomarkers: Collection[str]) -> Iterator[str]:
        if self.column is None and not {"ER", "PR", "HER2"} <= set(biomarkers):
            yield f"{place_of(name)}molecular-subtype needs the biomarkers ER, PR and HER2."


class EachSubgroup(Frozen):
    of: Several[Name]
    """Factors, as named under `subgroups`."""
    min_cases: int = Field(ge=1)
    """Groups with fewer test cases are not judged, and page one says so."""


class CohortProtocol(Protocol):
    """A protocol about labelled cases."""

    cases: CaseTable
    """The clinical table."""
