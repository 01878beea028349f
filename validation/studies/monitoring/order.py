"""The column that puts routine cases in order, as people write it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from device.errors import InputError
from validation.cohort.cells import as_number, is_missing
from validation.cohort.dates import read_days
from validation.cohort.sheet import Sheet
from validation.studies.monitoring.protocol import RoutineTable

_CLOCK = (
    r"(?i)^(?P<day>.+?),?(?:[ t:]+(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?"
    r" ?(?:(?P<half>[ap])m)? ?(?:z|utc|gmt|(?P<ahead>[+-]\d\d)(?::?(?P<ahead_minutes>\d\d))?)?)?$"
)
_NUMBERED = re.compile(r"([^\W\d_][^\d]*)(?:(\d\d|\d{4})[-/])?(\d{1,9})")
"""An accession number, such as S27-00123, whose count may start again each year."""
_MONTH = re.compile(r"\d{4}-(0[1-9]|1[0-2])")
_YEAR_LAST = re.compile(r"([0-2]?\d|3[01])([0-2]\d|3[01])20[1-9]\d")
_YEAR_FIRST = re.compile(r"20\d\d(0\d|1[0-2])([0-2]\d|3[01])")


def read_order(sheet: Sheet, table: RoutineTable) -> "pd.Series[float]":
    """A number for each row that rises with time."""
    column, cells = table.order, sheet[table.order].unique().tolist()
    numbers = {cell: number for cell in cells if (number := as_number(cell)) is not None and np.isfinite(number)}
    missing = [cell for cell in cells if not cell[:1].isdigit() and is_missing(cell)]
    sheet.refuse(column, sheet[column].isin(missing), "gives the case no place in the order", "Fill it in.")
    if 2 * len(numbers) > len(cells):
        _refuse_run_together_dates(sheet, column, cells)
        advice = "Give every case a running number, or every case a date."
        return sheet.translate(column, numbers.get, "is not a number like the others", advice).astype(float)
    if all(map(_NUMBERED.fullmatch, cells)):
        return _accessions(sheet, column)
    return _moments(sheet, table)


def _refuse_run_together_dates(sheet: Sheet, column: str, cells: list[str]) -> None:
    """As numbers, they would put the first of each month before any second."""
    if all(map(_YEAR_LAST.fullmatch, cells)) and not all(map(_YEAR_FIRST.fullmatch, cells)):
        (file, row), advice = sheet.frame.index[0], "Write dates as 2027-03-25."
        raise InputError(f'{file}, row {row}, column "{column}": "{cells[0]}" seems to be a date, year last.', advice)


def _accessions(sheet: Sheet, column: str) -> "pd.Series[float]":
    parts = sheet[column].str.extract(_NUMBERED)
    series = parts[0].str.casefold() + parts[1].fillna("").str.replace(r"\d", "0", regex=True)
    advice = "Numbers of two series do not show which case came first. Order the cases by a date."
    sheet.refuse(column, series != series.iloc[0], f'is not of the series of "{sheet[column].iloc[0]}"', advice)
    return parts[1].astype(float).fillna(0) * 1e9 + parts[2].astype(float)


def _moments(sheet: Sheet, table: RoutineTable) -> "pd.Series[float]":
    """In seconds. A time that names no zone is taken to be in UTC."""
    parts = sheet[table.order].str.extract(_CLOCK)
    written = parts["day"].fillna(sheet[table.order])
    months = {cell: f"{cell}-01" for cell in written.unique() if _MONTH.fullmatch(cell)}
    dates = replace(sheet, frame=written.replace(months).to_frame(table.order))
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
