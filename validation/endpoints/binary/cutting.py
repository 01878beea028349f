"""A reference that is a number, cut into positive and negative."""

import operator
from collections.abc import Mapping
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import AfterValidator

from validation.cohort.cells import as_number
from validation.cohort.quantities import doubtful_shares, parts_of, read_quantities, refuse, refuse_codes
from validation.cohort.rules import by_spelling, spelling
from validation.cohort.sheet import Sheet
from validation.endpoints.binary.status import STATUS_WORDS, Meaning

_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


def _is_a_cut(text: str) -> str:
    side, number, _ = parts_of(text.strip())
    if not side or as_number(number) is None:
        raise ValueError('write a side and a number in quotes, such as "> 25" or ">= 1%"')
    return text.strip()


Cut = Annotated[str, AfterValidator(_is_a_cut)]


def read_cut(sheet: Sheet, column: str, name: str, cut: str, values: Mapping[str, Meaning]) -> "pd.Series[str]":
    """`positive`, `negative` or nothing for each row. `<1%` will do if all that it covers is on one side."""
    known, cells = STATUS_WORDS | by_spelling(name, values), sheet[column]
    side, written, in_percent = parts_of(cut)
    limit, advice = as_number(written) or 0, f"Map it under biomarkers.{name}.values, as positive, negative or none."
    found = read_quantities(sheet, column, known, advice)
    refuse_codes(sheet, column, found["number"], advice)
    if 0 < limit < 1 and not in_percent:
        unclear = cells[found["percent"]].unique()[:1]
        refuse(sheet, column, unclear, f"is a percentage, and {written} may be a share", "Write positive_if with a %.")
    remedy = "Write every cell and positive_if with a %, or all of them as shares without one."
    shares = cells[doubtful_shares(found, in_percent or limit >= 1)].unique()[:1]
    refuse(sheet, column, shares, "may be a share (0.15 for 15%) or a percentage", remedy)

    numbers, below, above = found["number"], found["side"].str.startswith("<"), found["side"].str.startswith(">")
    far = np.where(below, -np.inf, np.where(above, np.inf, numbers))
    near = np.where(found["side"].isin(["<", ">"]), np.nextafter(numbers, far), numbers)
    positive = _COMPARISONS[side](near, limit)
    torn = cells[positive != _COMPARISONS[side](far, limit)]
    refuse(sheet, column, torn, f"could lie on either side of {cut}", advice)
    labels = pd.Series(np.where(positive, "positive", "negative"), cells.index, object)
    words = {cell: known.get(spelling(cell), "").replace("none", "") for cell in cells[numbers.isna()].unique()}
    return labels.where(numbers.notna(), cells.map(words))


def in_spans(cells: "pd.Series[str]", labels: "pd.Series[str]") -> "pd.Series[str]":
    """For the list of values: the plain numbers of each class as one entry, such as `26 to 71`."""
    plain = {cell: as_number(cell.rstrip(" %"), ",") for cell in cells.unique()}
    numbers, listed = cells.map(plain).astype(float), cells.copy()
    for label in ("positive", "negative"):
        own = (labels == label) & numbers.notna()
        if numbers[own].nunique() > 1:
            listed[own] = f"{numbers[own].min():.10g} to {numbers[own].max():.10g}"
    return listed
