"""A biomarker with levels in a monitoring study."""

from collections.abc import Iterator
from typing import ClassVar

import pandas as pd

from validation.endpoints.monitoring import Signal, Watched
from validation.endpoints.nominal.biomarker import LevelledBiomarker, Nominal


class WatchedLevels(LevelledBiomarker, Watched):
    needs_reference: ClassVar[bool] = False

    def signals(self, cases: pd.DataFrame, has_scores: bool) -> Iterator[Signal]:
        yield from super().signals(cases, has_scores)
        if has_scores and not self.ordered:  # the score says how sure the device is, and not of which level
            yield from self.shares_of_calls(cases)
        yield self.wrong_calls(cases)


class WatchedNominal(WatchedLevels, Nominal):
    """A biomarker whose levels have no order, in routine use."""


BIOMARKER = WatchedNominal
