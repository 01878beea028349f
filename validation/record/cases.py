"""The layout of `cases.csv`, which is the same in every kind of study."""

import pandas as pd

FIRST_COLUMNS = ["case_id", "biomarker", "set", "reference", "score", "call"]


def in_record_order(cases: pd.DataFrame) -> pd.DataFrame:
    return cases[[*FIRST_COLUMNS, *cases.columns.drop(FIRST_COLUMNS)]]
