"""A reference that several pathologists set together."""

from typing import Literal, Self

from pydantic import Field, model_validator

from device.schema import Frozen
from validation.protocol.fields import Name


class Panel(Frozen):
    """A reference from the reads of several pathologists. A case needs at least two of them, or the adjudicator."""

    columns: list[Name] = Field(min_length=2, max_length=100)
    """A column of the case table for each member."""
    by: Literal["majority", "median"] = "majority"
    """`majority` takes more than half of a case's conclusive reads. `median` is for grades and measurements."""
    adjudicator: Name | None = None
    """The column that decides where the panel does not. Without it, such a case is left out, and page one says so."""

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({column.casefold() for column in self.every_column}) < len(self.every_column):
            raise ValueError("name each column once, as a member or as the adjudicator")
        return self

    @property
    def every_column(self) -> list[str]:
        return [*self.columns, *filter(None, [self.adjudicator])]
