"""Reference labels and calls from the ways that people write them. An unknown value is an error, never a guess."""

from collections.abc import Iterable, Mapping
from typing import Literal

import pandas as pd

from validation.cohort.cells import as_number, is_missing
from validation.cohort.rules import by_spelling, spelling
from validation.cohort.sheet import Sheet
from validation.cohort.undecided import INCONCLUSIVE, undecided

Meaning = Literal["positive", "negative", "none"]

STATUS_WORDS = {
    **dict.fromkeys(["positive", "pos", "pos.", "+", "+ve", "true", "yes"], "positive"),
    **dict.fromkeys(["negative", "neg", "neg.", "-", "−", "-ve", "false", "no"], "negative"),
}
_DIGITS = {"1": "positive", "0": "negative"}


def read_status(
    sheet: Sheet, column: str, name: str, values: Mapping[str, Meaning] | None, whole: Sheet
) -> "pd.Series[str]":
    """`positive`, `negative` or nothing for each row. `whole` is the table before rules left rows out."""
    advice = f"Use positive or negative, or map it under biomarkers.{name}.values."
    if values is not None:
        known = by_spelling(name, values)
        advice = f"Add it to biomarkers.{name}.values, as positive, negative or none."
    elif _has_other_numbers(whole[column].unique()):
        known = STATUS_WORDS
        advice += " Beside other numbers, as in IHC scores, 0 and 1 are not taken for a status."
    else:
        known = STATUS_WORDS | _DIGITS
    if values is None and _dash_is_doubtful(whole[column].unique()):
        known = {word: meaning for word, meaning in known.items() if word not in "-−"}
        advice += ' Where negative is also written out, "-" may mean not tested.'

    def meaning(cell: str) -> str | None:
        if spelling(cell) in known:
            return known[spelling(cell)].replace("none", "")
        return "" if is_missing(cell) or spelling(cell).strip("[]") in INCONCLUSIVE else None

    return sheet.translate(column, meaning, "is not a known status", advice)


def read_calls(sheet: Sheet, column: str) -> "pd.Series[str]":
    """The text of a `Call` for each row."""
    cells = sheet[column].unique()
    known = STATUS_WORDS if _has_other_numbers(cells) else STATUS_WORDS | _DIGITS
    if _dash_is_doubtful(cells):
        known = {word: meaning for word, meaning in known.items() if word not in "-−"}

    def meaning(cell: str) -> str | None:
        return known.get(spelling(cell)) or undecided(cell)

    advice = "Use positive, negative, indeterminate or no_result, or map it under the device's calls.values."
    return sheet.translate(column, meaning, "is not a known call", advice)


def _has_other_numbers(cells: Iterable[str]) -> bool:
    return any(as_number(cell.rstrip("+%"), ",") is not None and spelling(cell) not in _DIGITS for cell in cells)


def _dash_is_doubtful(cells: Iterable[str]) -> bool:
    """A dash is negative beside a plus. Among words alone it is as likely an empty cell."""
    spellings = set(map(spelling, cells))
    return "+" not in spellings and not spellings.isdisjoint({"negative", "neg", "0", "no", "false"})
