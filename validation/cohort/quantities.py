"""Measured values as people write them: `15`, `15%`, `12,5 %`, `<1%`."""

import math
import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from validation.cohort.cells import as_number, read_numbers
from validation.cohort.codes import suspected
from validation.cohort.rules import spelling
from validation.cohort.sheet import Sheet
from validation.cohort.undecided import undecided

_WRITTEN = re.compile(r"(?P<side>[<>]=?|[≤≥])? ?(?P<number>[-+−]?[\d.,]+([eE][-+]?\d+)?) ?(?P<percent>[%％]|percent)?")
_PLAIN = re.compile(r"-?[0-9]{1,50}(\.[0-9]+)?")
_SIDES = {None: "", "≤": "<=", "≥": ">="}
LARGEST = 1e60
"""Past this, the powers of a value that an interval needs would overflow."""


def parts_of(text: str) -> tuple[str, str, bool]:
    """The side, if the value is only known to lie on one side of the number; the number; and whether it has a %."""
    found = _WRITTEN.fullmatch(text)
    return (
        (_SIDES.get(found["side"], found["side"]), found["number"], bool(found["percent"]))
        if found
        else ("", text, False)
    )


def read_quantities(sheet: Sheet, column: str, mapped: Collection[str], advice: str) -> pd.DataFrame:
    """`side`, `number` and `percent` for each row. The number is NaN where there is none, or the cell is `mapped`."""

    def split(cell: str) -> tuple[str, str, bool] | None:
        if mapped and spelling(cell) in mapped:
            return "", "", False
        side, number, percent = parts_of(cell)
        value = as_number(number.replace(".", "", "," in number), ",")
        if value is None:
            return ("", "", False) if undecided(cell) else None
        return (side, number, percent) if abs(value) < LARGEST else ("", "", False) if math.isinf(value) else None

    # Most cells are plain, and a large table would spend seconds on taking each of them apart.
    cells = sheet[column]
    plain = np.array([not mapped and bool(_PLAIN.fullmatch(cell)) for cell in cells.tolist()], bool)
    known = {cell: split(cell) for cell in cells[~plain].unique()}
    refuse(sheet, column, [cell for cell, parts in known.items() if parts is None], "is not a number", advice)
    rows = [known.get(cell) or ("", cell, False) for cell in cells.tolist()]
    found = pd.DataFrame(rows, cells.index, ["side", "number", "percent"], object).astype({"percent": bool})
    if any("," in number for number in found["number"][~plain]):
        return found.assign(number=read_numbers(replace(sheet, frame=found["number"].to_frame(column)), column))
    return found.assign(number=[float(number.replace("−", "-") or "nan") for number in found["number"].tolist()])


def refuse(sheet: Sheet, column: str, cells: Collection[str], problem: str, advice: str) -> None:
    """Stops at these cells, if there are any."""
    if wrong := set(cells):
        sheet.translate(column, lambda cell: None if cell in wrong else cell, problem, advice)


def doubtful_shares(found: pd.DataFrame, of_percentages: bool) -> "pd.Series[bool]":
    """The plain numbers that may be shares, where percentages are due.

    A spreadsheet stores 15% as 0.15 and leaves `<1%` as text, so one column can hold both.
    """
    plain = found["number"][~found["percent"] & (found["number"] > 0)]
    small = (found["number"] <= 1) & found.index.isin(plain.index)
    if found["percent"].any():
        return small & (small.sum() > len(plain) / 2)
    return small & bool(of_percentages and len(plain) > 2 and plain.max() <= 1 and plain.min() < 1)


def refuse_codes(sheet: Sheet, column: str, numbers: "pd.Series[float]", advice: str) -> None:
    """For a reference. The source of a device's answers looks for such codes itself."""
    coded = sheet[column][numbers.isin(suspected(np.asarray(numbers.dropna(), np.float64)))]
    refuse(sheet, column, coded, "looks like a code for a missing value", advice)
