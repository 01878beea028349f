"""How long each case was followed, and the columns that a hazard ratio is adjusted for."""

from functools import reduce
from typing import Literal, Self

import pandas as pd
from pydantic import model_validator

from device.errors import InputError
from device.schema import Frozen
from validation.cohort.cells import as_number, is_missing, read_categories, read_numbers
from validation.cohort.dates import DateOrder, read_days
from validation.cohort.sheet import Sheet
from validation.protocol.fields import Name, Several
from validation.protocol.text import place_of
from validation.wording import counted

TimeUnit = Literal["days", "weeks", "months", "years"]
TermKind = Literal["number", "category"]
DAYS: dict[TimeUnit, float] = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}
MOST_YEARS = 110
MOST_LEVELS = 30


class FollowUpColumns(Frozen):
    """Either `time`, or `start` and `end`."""

    event: Name
    """The column that says how follow-up ended."""
    time: Several[Name] | None = None
    """The column of the time to the event or the last contact. Of several, the first that is filled counts."""
    start: Name | None = None
    """The column of the date on which follow-up began."""
    end: Several[Name] | None = None
    """The column of the date of the event or the last contact. Of several, the first that is filled counts."""
    dates: DateOrder | None = None
    """How to read 03/04/2021, if no date in the columns shows it."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if not (
            (self.start and self.end and not self.time) or (self.time and not (self.start or self.end or self.dates))
        ):
            raise ValueError("give either time, or start and end")
        return self

    @property
    def of_time(self) -> list[str]:
        return self.time or [self.start or "", *(self.end or [])]

    @property
    def columns(self) -> list[str]:
        return [*self.of_time, self.event]

    def read_times(self, name: str, sheet: Sheet, unit: TimeUnit) -> "pd.Series[float]":
        """In the unit, and NaN where there is none."""
        if self.time:
            columns = self.time
            spans = [read_numbers(sheet, column) for column in columns]
        else:
            columns = self.of_time[1:]
            start, *ends = read_days(sheet, self.of_time, self.dates, f"biomarkers.{name}.reference.dates")
            spans = [(end - start) / DAYS[unit] for end in ends]
        times = reduce(pd.Series.fillna, spans)
        for column, span in zip(columns, spans, strict=True):
            used = span == times
            negative = "is a negative time" if self.time else f'comes before "{self.start}"'
            sheet.refuse(column, used & (span < 0), negative, "Mend the cell, empty it, or `exclude` the case.")
            too_long = used & (span * DAYS[unit] > MOST_YEARS * DAYS["years"])
            advice = f"Check that the times are in {unit}, as biomarkers.{name}.unit says, and that this is no code."
            sheet.refuse(column, too_long, f"makes for more than {MOST_YEARS} years of follow-up", advice)
        return times


def as_text(numbers: "pd.Series[float]") -> "pd.Series[str]":
    """With every digit, and empty where there is none."""
    return pd.Series([repr(each + 0.0) if each == each else "" for each in numbers.tolist()], numbers.index, object)


def read_adjusting(sheet: Sheet, column: str, scale: TermKind | None, name: str) -> tuple[TermKind, "pd.Series[str]"]:
    """A column is of numbers if all its cells are, and of categories if none is."""
    advice = f"Under biomarkers.{name}.adjust_for, say `{column}: number` or `{column}: category`."
    cells = [cell for cell in sheet[column].unique() if not is_missing(cell)]
    numbers = [cell for cell in cells if as_number(cell, ",") is not None]
    if numbers and not scale:
        problem = f'stands beside numbers such as "{numbers[0]}"'
        sheet.refuse(column, sheet[column].isin(set(cells) - set(numbers)), problem, advice)
    if scale == "number" or (numbers and not scale):
        values = read_numbers(sheet, column)
        sheet.refuse(column, values.abs() > 1e100, "is too large", "Mend the cell, or empty it.")
        return "number", as_text(values)
    categories = read_categories(sheet[column].where(sheet[column].isin(cells), ""))
    if (levels := categories[categories != ""].nunique()) > MOST_LEVELS:
        raise InputError(
            f'{place_of(column)}"{column}" has {counted(levels, "category", "categories")}, '
            f"and a hazard ratio can be adjusted for {MOST_LEVELS} at most. Merge the rare ones."
        )
    return "category", categories
