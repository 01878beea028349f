"""What cells mean as case ids, numbers and categories."""

import math
import re
from collections import Counter
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from validation.cohort.header import folded
from validation.cohort.sheet import Sheet
from validation.protocol.tables import Table

_PLACEHOLDERS = {
    *("not available", "not evaluated", "not applicable", "not reported", "not performed", "not done", "not tested"),
    *("performed but not available", "unknown", "missing", "pending", "discrepancy", "'--", "--", ""),
    *("#n/a", "#null!", "\\n"),  # as Excel, SPSS and databases write an empty cell
}
# These may be real codes (NA is a TCGA site), so they count as missing only where a number or status is due.
_ABBREVIATIONS = {"na", "n/a", "n.a.", "<na>", "nan", "null", "none", "nd", "?", "."}
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)", re.ASCII)
_PLAIN_NUMBERS = re.compile(r"[0-9.eE+-]*")
_USUAL_GAPS = ("", "NA", "NaN", "nan")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_LOST_IN_SPREADSHEET = re.compile(r"\d([.,]\d+)?E\+\d\d|#N/A|#[A-Z/0]+[!?]", re.IGNORECASE)


def is_placeholder(cell: str) -> bool:
    return folded(cell).strip("[]") in _PLACEHOLDERS


def is_missing(cell: str) -> bool:
    return is_placeholder(cell) or folded(cell) in _ABBREVIATIONS


def as_number(cell: str, decimal_mark: str = ".") -> float | None:
    text = cell.lower().replace("−", "-").replace(decimal_mark, ".")
    return float(text) if _NUMBER.fullmatch(text) else None


def read_numbers(sheet: Sheet, column: str) -> "pd.Series[float]":
    """A column of numbers, NaN where one is missing. It may use decimal commas, if that is beyond doubt."""
    every = sheet[column].to_numpy(object)
    filled = ~sheet[column].isin(_USUAL_GAPS).to_numpy()
    if _PLAIN_NUMBERS.fullmatch("".join(every[filled].tolist())):
        with suppress(ValueError):  # such as `--`, or a cell that the slower way below points to
            return pd.Series(np.where(filled, every, np.nan).astype(float), sheet.frame.index, name=column)
    cells = sheet[column].unique()
    with_comma = [cell for cell in cells if "," in cell]
    commas = with_comma and not any("." in cell and as_number(cell) is not None for cell in cells)
    beyond_doubt = sheet.delimiter == ";" or not all(map(_THOUSANDS.fullmatch, with_comma))
    mark = "," if commas and beyond_doubt else "."

    def meaning(cell: str) -> float | None:
        number = as_number(cell, mark)
        return math.nan if number is None and is_missing(cell) else number

    advice = "Write plain numbers with one kind of decimal mark and no thousands mark, or leave the cell empty."
    return sheet.translate(column, meaning, "is not a number", advice).astype(float)


def id_within(cell: str, pattern: str) -> str | None:
    found = re.search(pattern, cell)
    return (found and found[found.lastindex or 0]) or None


def read_ids(sheet: Sheet, table: Table) -> "pd.Series[str]":
    if table.id_pattern:
        case_id = partial(id_within, pattern=table.id_pattern)
        return sheet.translate(table.id, case_id, "does not match id_pattern", "Mend the pattern, or the cell.")
    cells = sheet[table.id].tolist()
    text = "".join(cells)
    if all(cells) and not any(sign in text for sign in ("#", "E+", "e+")):
        return sheet[table.id].astype(object)
    return sheet.translate(
        table.id,
        lambda cell: None if not cell or _LOST_IN_SPREADSHEET.fullmatch(cell) else cell,
        "is not a case id",
        "Every row needs an id. If a spreadsheet turned ids into numbers, export the column again as text.",
    )


def read_categories(cells: "pd.Series[str]") -> "pd.Series[str]":
    """Cells that differ only in spacing or letter case take their commonest spelling. Placeholders become empty."""
    spelling: dict[str, str] = {}
    counts = Counter(cells.tolist())
    for cell in sorted(counts, key=lambda cell: (-counts[cell], cell)):
        spelling.setdefault(folded(cell), "" if is_placeholder(cell) else cell)
    return cells.map({cell: spelling[folded(cell)] for cell in counts})
