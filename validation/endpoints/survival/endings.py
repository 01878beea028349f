"""How each case's follow-up ended, from the ways that people write it. What could mean two things is an error."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal

import pandas as pd

from validation.cohort.cells import as_number, is_missing
from validation.cohort.rules import by_spelling, spelling
from validation.cohort.sheet import Sheet

Ending = Literal["event", "censored", "competing", "none"]
ENDINGS = ("censored", "event", "competing")
"""In the order of their codes in `stats.follow_up`."""

_ANSWERS = {**dict.fromkeys(["1", "true", "yes", "y"], "event"), **dict.fromkeys(["0", "false", "no", "n"], "censored")}
_DEATHS = {"dead", "deceased", "died", "death"}
_RELAPSES = {"recurred", "recurrence", "relapse", "relapsed", "progressed", "progression", "recurred/progressed"}
_WITHOUT = {"censored", "alive", "living", "no event", "no recurrence", "diseasefree", "disease free", "disease-free"}
_WORDS = {**dict.fromkeys(["event", *_DEATHS, *_RELAPSES], "event"), **dict.fromkeys(_WITHOUT, "censored")}
_CODED = re.compile(r"(\d) ?: ?(.+)")
_MAY_BE_INVERTED = re.compile(r"cens|cnsr|alive|living|survived|survivor", re.IGNORECASE)


def read_endings(
    sheet: Sheet, column: str, name: str, values: Mapping[str, Ending] | None, whole: Sheet
) -> "pd.Series[str]":
    """One of `ENDINGS` or nothing for each row. `whole` is the table before rules left rows out."""
    advice = f"Map each value under biomarkers.{name}.values, to event, censored, competing or none."
    if values is not None:
        known = by_spelling(name, values)
    else:
        spellings = set(map(spelling, whole[column].unique()))
        known, doubt = _usual(column, spellings)
        advice = f"{doubt} {advice}".strip()

    def meaning(cell: str) -> str | None:
        if spelling(cell) in known:
            return known[spelling(cell)].replace("none", "")
        return "" if is_missing(cell) else None

    return sheet.translate(column, meaning, "does not say whether the event happened", advice)


def _usual(column: str, spellings: set[str]) -> tuple[dict[str, str], str]:
    """The meanings that are beyond doubt in this column, and why any usual ones are not."""
    coded = {found[0]: (found[1], found[2]) for found in map(_CODED.fullmatch, spellings) if found}
    if _has_other_numbers([*spellings, *(digit for digit, _ in coded.values())]):
        return _WORDS, "Beside other numbers, 1 may be the event, a competing one, or none."
    words = _WORDS | {
        cell: _ANSWERS[digit] for cell, (digit, text) in coded.items() if _WORDS.get(text) in (None, _ANSWERS[digit])
    }
    if spellings & _DEATHS and spellings & _RELAPSES:
        known = {word: meaning for word, meaning in (words | _ANSWERS).items() if word not in _DEATHS}
        return known, "Beside recurrences, a death may count as the event, or compete with it."
    if _MAY_BE_INVERTED.search(column):
        return words, f'In a column named "{column}", 1 or yes may mean that there was no event.'
    return words | _ANSWERS, ""


def _has_other_numbers(spellings: Iterable[str]) -> bool:
    return any(as_number(cell, ",") is not None and cell not in _ANSWERS for cell in spellings)
