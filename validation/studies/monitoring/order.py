"""The column that puts routine cases in order, as people write it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from device.errors import InputError
from validation.cohort.cells import as_number, is_missing
from validation.cohort.dates import is_date, read_days
from validation.cohort.sheet import Sheet
from validation.studies.monitoring.protocol import RoutineTable

_ASIDES = r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |(?<=\d)(?:st|nd|rd|th)\b| at(?= \d)"
_RUN_TOGETHER_CLOCK = r"^(\d{8})[Tt ](\d\d)(\d\d)(\d\d)"
_CLOCK = (
    r"(?i)^(?P<day>.+?),?(?:[ t:]+(?P<hour>[01]?\d|2[0-3])[:.](?P<minute>[0-5]\d)"
    r"(?:[:.](?P<second>[0-6]\d(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|[a-z]{2,3}t|(?P<ahead>[+-]\d\d)(?::?(?P<ahead_minutes>\d\d))?)?)?$"
)
_SERIES = r"(?!\d\d?[-/]\d\d?$)(?P<series>(?:[^\W\d_]\D*)?)"
_ACCESSIONS = [
    re.compile(_SERIES + r"(?P<count>\d{1,9})[-/](?P<year>20\d\d)"),
    re.compile(_SERIES + r"(?:(?P<year>(?:19|20)?\d\d)[-/.])?(?P<count>\d{1,9})"),
    re.compile(_SERIES + r"(?P<count>\d{1,9})[-/](?P<year>\d\d)"),
]
"""Such as S27-00123 or H123/27, whose count may start again each year. The first that fits every cell is taken."""
_IN_THOUSANDS = re.compile(r"\d{1,3}(?:[.,' ]\d{3})*")
_YEAR_LAST = re.compile(r"([0-2]?\d|3[01])([0-2]\d|3[01])(20)?[1-9]\d")
_YEAR_FIRST = re.compile(r"20\d\d(0\d|1[0-2])([0-2]\d|3[01])")


def read_order(sheet: Sheet, table: RoutineTable) -> "pd.Series[float]":
    """A number for each row that rises with time."""
    column, cells = table.order, sheet[table.order].unique().tolist()
    missing = [cell for cell in cells if not cell[:1].isdigit() and is_missing(cell)]
    sheet.refuse(column, sheet[column].isin(missing), "gives the case no place in the order", "Fill it in.")
    if all(map(_IN_THOUSANDS.fullmatch, cells)):
        return sheet[column].str.replace(r"\D", "", regex=True).astype(float)
    numbers = {cell: number for cell in cells if (number := as_number(cell, ",")) is not None and np.isfinite(number)}
    if 2 * len(numbers) > len(cells):
        _refuse_run_together_dates(sheet, column, cells)
        advice = "Give every case a running number, or every case a date."
        return sheet.translate(column, numbers.get, "is not a number like the others", advice).astype(float)
    for form in _ACCESSIONS:
        if all(map(form.fullmatch, cells)) and not all(map(is_date, cells)):  # Mar-25-2027 is a date
            return _accessions(sheet, column, form)
    return _moments(sheet, table)


def _refuse_run_together_dates(sheet: Sheet, column: str, cells: list[str]) -> None:
    """As numbers, they would put the first of each month before any second. Running numbers end in many ways."""
    if not all(map(_YEAR_LAST.fullmatch, cells)) or all(map(_YEAR_FIRST.fullmatch, cells)):
        return
    if len(cells[0]) > 6 or len(cells) > 5 * len({cell[-2:] for cell in cells}):
        (file, row), advice = sheet.frame.index[0], "Write dates as 2027-03-25."
        raise InputError(f'{file}, row {row}, column "{column}": "{cells[0]}" seems to be a date, year last.', advice)


def _accessions(sheet: Sheet, column: str, form: re.Pattern[str]) -> "pd.Series[float]":
    parts = sheet[column].str.extract(f"^{form.pattern}$")
    series = parts["series"].str.casefold() + parts["year"].fillna("").str.replace(r"\d", "0", regex=True)
    advice = "Numbers of two series do not show which case came first. Order the cases by a date."
    sheet.refuse(column, series != series.iloc[0], f'is not of the series of "{sheet[column].iloc[0]}"', advice)
    return parts["year"].astype(float).fillna(0) * 1e9 + parts["count"].astype(float)


def _moments(sheet: Sheet, table: RoutineTable) -> "pd.Series[float]":
    """In seconds. A time with no offset, such as +01:00, is taken as the clock showed it."""
    cells = sheet[table.order].str.replace(_ASIDES, "", regex=True)
    parts = cells.str.replace(_RUN_TOGETHER_CLOCK, r"\1 \2:\3:\4", regex=True).str.extract(_CLOCK)
    dates = replace(sheet, frame=parts["day"].fillna(sheet[table.order]).to_frame(table.order))
    advice = "Write it as 2027-03-25 14:05."
    sheet.refuse(table.order, dates[table.order].str.contains(r"\d:\d"), "has no time of day that can be read", advice)
    (days,) = read_days(dates, [table.order], table.dates, "cases.dates")
    parts["second"] = parts["second"].fillna("0").str.replace(",", ".")
    hour, minute, second, ahead, ahead_minutes = (
        parts[name].astype(float).fillna(0) for name in ("hour", "minute", "second", "ahead", "ahead_minutes")
    )
    hour = hour.where(parts["half"].isna(), hour % 12 + 12 * parts["half"].isin(["p", "P"]))
    minutes = 60 * (hour - ahead) + minute - np.copysign(ahead_minutes, ahead)
    return pd.Series(86_400 * days + 60 * minutes + second, dtype=float)
