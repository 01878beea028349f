"""What pandas does slowly to long columns of text."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def sorting(column: "pd.Series[str]") -> NDArray[np.intp]:
    """The positions that put a column in order. Equal cells keep theirs."""
    cells = column.tolist()
    return np.array(sorted(range(len(cells)), key=lambda position: cells[position]), np.intp)
