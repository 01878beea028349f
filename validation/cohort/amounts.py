"""Numbers that are cut into bands or held to a limit, such as ages."""

import math
import re
from dataclasses import replace

import pandas as pd

from validation.cohort.cells import read_numbers
from validation.cohort.sheet import Sheet

OLDEST_BAND = 90
"""An age from here on can identify a patient, so all of them are one group."""
LONGEST_LIFE = 125
_OPEN_ENDED = re.compile(r"\d{1,9} ?(\+|or older|and over)|(>=|≥|(?P<above>>)) ?\d{1,9}", re.IGNORECASE)
_CODES = [777, 888, 997, 998, 999, 7777, 8888, 9997, 9998, 9999, 99999, 999999]
_NEGATIVE_CODES = [-code for code in (7, 8, 9, 77, 88, 97, 98, 99, *_CODES)]


def is_age(name: str) -> bool:
    """In years, by a name such as `AGE`, `age_at_diagnosis` or `patientAge`."""
    words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
    return "age" in words and words.isdisjoint({"day", "days", "week", "weeks", "month", "months"})


def read_amounts(sheet: Sheet, column: str, last_edge: float) -> "pd.Series[float]":
    """`90+` or `>89` will do if everything that it covers lies past the last edge."""

    def closed(cell: str) -> str:
        found = _OPEN_ENDED.fullmatch(cell)
        start = int(re.sub(r"\D", "", cell)) + bool(found["above"]) if found else -math.inf
        return str(start) if start >= last_edge else cell

    cells = sheet[column]
    return read_numbers(
        replace(sheet, frame=cells.map({cell: closed(cell) for cell in cells.unique()}).to_frame()), column
    )


def without_codes(amounts: "pd.Series[float]") -> "pd.Series[float]":
    """Registries write 999 or -99 for unknown. Such a number is a code where it lies far from all the others."""
    others = amounts[~amounts.isin([*_CODES, *_NEGATIVE_CODES])].dropna()
    too_high = amounts.isin(_CODES) & (amounts > 3 * others.max())
    too_low = amounts.isin(_NEGATIVE_CODES) & bool((others >= 0).all())
    return amounts.mask(too_high | too_low)


def as_ages(amounts: "pd.Series[float]", sheet: Sheet, column: str) -> "pd.Series[float]":
    """Whatever is negative, or a usual code, stands for unknown. Any other impossible age is an error."""
    ages = amounts.mask(amounts.isin(_CODES) | (amounts < 0))
    if impossible := set(sheet[column][ages > LONGEST_LIFE]):
        advice = "Give ages in years, and leave an unknown one empty."
        sheet.translate(column, lambda cell: None if cell in impossible else cell, "is not an age in years", advice)
    return ages
