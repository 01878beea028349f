"""Dates as people write them. Which part is the day is never guessed."""

import math
import re
from collections.abc import Sequence
from datetime import date
from typing import Literal, get_args

import pandas as pd

from device.errors import InputError
from validation.cohort.cells import is_missing
from validation.cohort.sheet import Sheet

DateOrder = Literal["day-first", "month-first", "year-first"]

_MONTHS = "january february march april may june july august september october november december"
_NAMED = {name[:end]: number for number, name in enumerate(_MONTHS.split(), 1) for end in (3, 4, None)}
_CLOCK = re.compile(r"[ t:]+\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m|z|utc|[+-]\d\d:?\d\d)?$")
_PARTS = re.compile(r"(\d{1,4}|[a-z]+)[-/., ]*(\d\d?|[a-z]+)[-/., ]*(\d{1,4})\.?", re.ASCII)
_CENTURY_TURNS = 69


def read_days(sheet: Sheet, columns: Sequence[str], order: DateOrder | None, key: str) -> list["pd.Series[float]"]:
    """Each column as a count of days, NaN where it is empty. All have one order, which `key` may state."""
    cells = {cell for column in columns for cell in sheet[column].unique() if not is_missing(cell)}
    readings = {
        each: {cell: _day(cell, each) for cell in cells} for each in ([order] if order else get_args(DateOrder))
    }
    unread = {each: sum(day is None for day in days.values()) for each, days in readings.items()}
    best, *rivals = (readings[each] for each in readings if unread[each] == min(unread.values()))
    advice = f"Write dates in one order, best as 2021-03-25, or leave the cell empty. {key} can state the order."
    days = [
        sheet.translate(column, lambda cell: best.get(cell, math.nan), "is not a date like the others", advice)
        for column in columns
    ]
    doubtful = {cell for rival in rivals for cell in cells if rival[cell] != best[cell]}
    for column in columns:
        if len(rows := sheet[column][sheet[column].isin(doubtful)]):
            (file, row), cell = rows.index[0], rows.iloc[0]
            raise InputError(
                f'{file}, row {row}, column "{column}": "{cell}" can be read as more than one date, '
                "and no other cell shows the order of day, month and year.",
                f"Set {key} to day-first, month-first or year-first.",
            )
    return [each.astype(float) for each in days]


def is_date(cell: str) -> bool:
    return any(_day(cell, order) for order in get_args(DateOrder))


def _day(cell: str, order: DateOrder) -> int | None:
    text = _CLOCK.sub("", cell.lower())
    if re.fullmatch(r"\d{8}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    found = _PARTS.fullmatch(text)
    if not found or len(re.findall(r"\d+|[a-z]+", text)) != 3:
        return None
    first, second, third = found.groups()
    if first.isalpha():
        month, day, year = first, second, third
    elif len(first) == 4 or (order == "year-first" and len(third) < 4 and second.isdigit()):
        year, month, day = first, second, third
    elif order == "day-first" or second.isalpha():
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
        if order == "year-first":
            return None
    try:
        century = {4: 0, 2: 2000 if int(year) < _CENTURY_TURNS else 1900}[len(year)]
        return date(century + int(year), _NAMED.get(month) or int(month), int(day)).toordinal()
    except (KeyError, ValueError):
        return None
