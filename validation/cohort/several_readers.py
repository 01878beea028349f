"""Signs that a table of a device's answers holds the reads of several people."""

import re

import pandas as pd

from validation.cohort.header import folded
from validation.cohort.sheet import Sheet

_PEOPLE = ("reader", "pathologist", "rater", "observer", "grader", "annotator")
READER_COLUMNS = [person + ending for person in _PEOPLE for ending in ("", "_id", " id", "id", "_name", " name")]
_OF_PEOPLE = re.compile(rf"(?<![a-z])({'|'.join(_PEOPLE)})")


def column_of_readers(sheet: Sheet, keys: pd.DataFrame, answers: list[str]) -> str | None:
    """The column by which most cases have rows of several people, if there is one. `keys` has `case_id, slide`."""
    for column in sheet.frame.columns.drop(answers):
        if _OF_PEOPLE.search(folded(column)):
            rows = keys[["case_id", "slide"]].assign(reader=sheet[column]).drop_duplicates()
            # A slide with rows for several readers has the device's one answer on each, or it has been refused.
            rows = rows.drop_duplicates(["case_id", "slide"], keep=False)
            # An id may have been made unique by adding the reader to it.
            pairs = zip(rows["case_id"].tolist(), rows["reader"].tolist(), strict=True)
            stems = [case.removeprefix(name).removesuffix(name) if not name.isdigit() else case for case, name in pairs]
            for cases in (rows["case_id"].tolist(), stems):
                readers = rows["reader"].groupby(pd.Index(cases)).nunique()
                if len(readers) > 1 and (readers > 1).mean() > 0.8:
                    return str(column)
    return None
