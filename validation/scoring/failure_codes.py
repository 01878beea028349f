"""Numbers such as -999 that stand for a failed case, and would otherwise become a confident answer."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from validation.cohort.cells import as_number
from validation.cohort.codes import suspected
from validation.cohort.sheet import Sheet
from validation.findings import Stop, finding


def blanked(sheet: Sheet, columns: list[str], codes: Collection[float]) -> Sheet:
    def kept(cell: str) -> str:
        return "" if as_number(cell, ",") in codes else cell

    return replace(sheet, frame=sheet.frame.assign(**{str(column): sheet[column].map(kept) for column in columns}))


def refuse_undeclared(scores: "pd.Series[float]", column: str) -> None:
    if codes := suspected(np.asarray(scores.dropna(), np.float64)):
        coded = scores.isin(codes)
        (file, row), others = scores.index[coded][0], scores[~coded]
        figures = {"codes": [f"{code:.10g}" for code in codes], "rows": coded.sum()}
        raise Stop(
            finding("failure-code", file=file, row=row, column=column, **figures, low=others.min(), high=others.max())
        )
