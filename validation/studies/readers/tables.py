"""Where a reader study's cases, reads and readers are."""

from collections.abc import Iterator
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from device.schema import Frozen
from validation.cohort.dates import DateOrder
from validation.protocol.cohort import Factor
from validation.protocol.fields import Name
from validation.protocol.tables import CaseTable, Table
from validation.protocol.text import place_of

CONTROL, TEST, ONLY = "control", "test", "only"
"""What a record calls the arms."""


class Arms(Frozen):
    control: Name
    """Usually the reads without the device."""
    test: Name
    """Usually the reads with the device."""


class ReadCaseTable(CaseTable):
    """The cases that were read. It may be the table of reads itself, if that repeats the reference on every row."""

    patient: Name | None = None
    """The column of the patient, where several cases are slides or regions of one. Intervals then rest on patients."""


class ReadColumn(NamedTuple):
    """One column of reads. Its reader or its arm is `None` where each row names its own."""

    reader: str | None
    arm: str | None
    column: str


ReadColumns = dict[Name, Name | list[Name] | dict[Name, Name | Arms]]


class ReadTable(Table):
    """The reads: a row for each, or a row for each case and a column for each reader."""

    reader: Name | None = None
    """The column that names the reader, where each row is one read."""
    arm: Name | None = None
    """The column that names the arm."""
    calls: ReadColumns = {}
    """By biomarker, the column of calls. Without `reader`: a list with a column for each reader, or by the reader's
    name their column, or their `control` and `test` columns."""
    scores: ReadColumns = {}
    """The same for ratings and measurements. A binary biomarker may have both calls and scores."""
    values: dict[str, Name] | None = None
    """The call that each raw value stands for, `indeterminate` and `no_result` included. Others are read as usual."""
    seconds: Name | None = None
    """The column of the time that each read took."""
    date: Name | None = None
    """The column of the day of each read. It gives the washout between the arms."""
    dates: DateOrder | None = None
    """How to read 03/04/2024, if no date in the column shows it."""

    def columns_of(self, answers: ReadColumns, biomarker: str) -> list[ReadColumn]:
        match answers.get(biomarker):
            case str(column):
                return [ReadColumn(None, None, column)]
            case list(columns):
                return [ReadColumn(column, None, column) for column in columns]
            case dict(by_reader):
                return [
                    ReadColumn(reader, arm, column)
                    for reader, named in by_reader.items()
                    for arm, column in ([(None, named)] if isinstance(named, str) else named)
                ]
        return []

    def every_column(self, biomarker: str) -> list[ReadColumn]:
        return [*self.columns_of(self.calls, biomarker), *self.columns_of(self.scores, biomarker)]

    @property
    def columns(self) -> list[str | None]:
        """All that it reads."""
        answers = [each.column for name in self.calls | self.scores for each in self.every_column(name)]
        return [self.id, *self.include, *self.exclude, self.reader, self.arm, *answers, self.seconds, self.date]

    def is_in(self, other: Table) -> bool:
        return all(getattr(self, key) == getattr(other, key) for key in ("file", "sheet", "encoding", "id"))

    @property
    def two_arms(self) -> bool:
        return bool(self.arm) or any(each.arm for name in self.calls | self.scores for each in self.every_column(name))

    def problems(self, name: str) -> Iterator[str]:
        here, columns = place_of(self.id), self.every_column(name)
        calls, scores = ({each[:2] for each in self.columns_of(given, name)} for given in (self.calls, self.scores))
        if not columns:
            yield f"{place_of(name)}{name} has no reads. Name its column under reads.calls or reads.scores."
        elif any((each.reader is None) == (self.reader is None) for each in columns):
            yield f"{here}give either `reader` and one column for {name}, or a list with a column for each reader."
        elif self.two_arms and any((each.arm is None) == (self.arm is None) for each in columns):
            yield f"{here}give either `arm`, or a control and a test column for each reader of {name}."
        elif calls and scores and calls != scores:
            yield f"{here}the calls and the scores of {name} must be given by the same readers' names."
        for given in (self.calls, self.scores):
            named = [each.column.casefold() for each in self.columns_of(given, name)]
            if len(set(named)) < len(named):
                yield f"{here}a column of {name} is listed twice, and would count as two reads."

    @model_validator(mode="after")
    def _has_rows_for_times(self) -> Self:
        if (self.seconds or self.date) and not self.reader:
            raise ValueError("seconds and date need a row for each read, with the column `reader`")
        return self


class ReaderTable(Table):
    """A table with a row for each reader, whose `id` is the reader's. It may be the table of reads itself."""

    groups: dict[Name, Factor] = Field(min_length=1)
    """Ways to group the readers, such as by their years of practice."""

    @model_validator(mode="after")
    def _only_groups(self) -> Self:
        if self.include or self.exclude or any(factor.derived for factor in self.groups.values()):
            raise ValueError("a group of readers takes a column and edges. Leave readers out with rules under `reads`")
        return self
