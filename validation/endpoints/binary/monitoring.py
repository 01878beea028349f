"""A binary biomarker in a monitoring study."""

from collections.abc import Iterator
from typing import ClassVar

import pandas as pd

from device.decision import Call
from validation.endpoints.binary.biomarker import BinaryBiomarker
from validation.endpoints.monitoring import Signal, Watched, events


class WatchedBinary(BinaryBiomarker, Watched):
    needs_reference: ClassVar[bool] = False

    def signals(self, cases: pd.DataFrame, has_scores: bool) -> Iterator[Signal]:
        yield from super().signals(cases, has_scores)
        yield Signal("indeterminate", events(cases["call"] == Call.INDETERMINATE, cases["call"] != Call.NO_RESULT))
        yield self.wrong_calls(cases)


BIOMARKER = WatchedBinary
