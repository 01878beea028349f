"""What pandas does slowly to long columns of text."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def sorting(column: "pd.Series[str]") -> NDArray[np.intp]:
    """The positions that put a column in order. Equal cells keep theirs."""
    cells = column.tolist()
    return np.array(sorted(range(len(cells)), key=lambda position: cells[position]), np.intp)


def by_case(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows in the order of their `case_id`."""
    frame = frame.take(sorting(frame["case_id"]))
    # New copies lie in memory in their new order, which halves the time of every later pass over them.
    ids = np.array(frame["case_id"].tolist(), np.dtypes.StringDType())
    return frame.assign(case_id=ids.astype(object))
