"""What a cohort asks of a biomarker: its reference for each case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import pandas as pd

from validation.cohort.sheet import Sheet


@dataclass(frozen=True)
class Reference:
    """Each series is text, with the index of the sheet that it was read from."""

    columns: Mapping[str, "pd.Series[str]"]
    """For `cases.csv`: `reference`, which is empty where there is none, and any `reference:NAME`."""
    meanings: Mapping[str, "pd.Series[str]"]
    """What each cell was taken to mean, by the table's column. The report lists every distinct value of these."""
    disputed: "pd.Series[bool] | None" = None
    """The cases to leave out, because the columns in `disputing` contradict each other."""
    disputing: Sequence[str] = ()
    listed: Mapping[str, "pd.Series[str]"] = field(default_factory=dict)
    """By column, what the report lists in place of its cells, such as `any number` where there are too many."""


class ReadsReference(Protocol):
    @property
    def columns(self) -> list[str]: ...

    def read_reference(self, name: str, sheet: Sheet, whole: Sheet) -> Reference: ...
