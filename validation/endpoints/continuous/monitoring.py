"""A continuous biomarker in a monitoring study."""

from collections.abc import Iterator
from typing import ClassVar

import pandas as pd

from validation.endpoints.continuous.biomarker import ContinuousBiomarker
from validation.endpoints.monitoring import Signal, Watched


class WatchedContinuous(ContinuousBiomarker, Watched):
    needs_reference: ClassVar[bool] = False

    def signals(self, cases: pd.DataFrame, has_scores: bool) -> Iterator[Signal]:
        yield from super().signals(cases, has_scores)
        differences = cases["score"].to_numpy(float) - self.as_numbers(cases["reference"])
        yield Signal("differences", differences, events=False, weight=2, of_reference=True)


BIOMARKER = WatchedContinuous
