"""What an order adds to levels: a single score can be cut into them, and a criterion can count from one up."""

from collections.abc import Mapping
from itertools import pairwise
from typing import ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from validation.cohort.sheet import Sheet
from validation.cohort.specimens import read_score
from validation.endpoints.nominal.biomarker import Levelled
from validation.endpoints.nominal.spelling import number_in
from validation.stats.estimate import Floats, Integers
from validation.stats.levels import cut_into_levels


class Ordinal(Levelled):
    type: Literal["ordinal"]
    """One of several levels that have an order, such as a grade."""
    cut_points: list[float] | None = None
    """For a device that gives one score: the score at which each level starts, from the second level up."""

    ordered: ClassVar[bool] = True
    qualifiers: ClassVar[tuple[str, ...]] = ("level", "from_level")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        cuts = self.cut_points
        if cuts is not None and (len(cuts) != len(self.levels) - 1 or any(a >= b for a, b in pairwise(cuts))):
            raise ValueError(f"{len(self.levels)} levels take {len(self.levels) - 1} cut_points, which must rise")
        numbers = [int(number) for number in map(number_in, self.levels) if number and number.isdigit()]
        if numbers not in (sorted(numbers), sorted(numbers, reverse=True)):
            raise ValueError("the levels are out of order. List them from the lowest to the highest")
        return self

    def read_scores(self, sheet: Sheet, columns: list[str]) -> Mapping[str, "pd.Series[float]"]:
        if self.cut_points and len(columns) == 1:
            return read_score(sheet, columns)
        return super().read_scores(sheet, columns)

    def summary(self, probabilities: Floats) -> Floats:
        """The expected level, counted from 0."""
        return np.asarray((probabilities * np.arange(len(self.levels))).sum(axis=1))

    def levels_of_scores(self, scores: Floats) -> Integers:
        return cut_into_levels(scores, np.array(self.cut_points or []))
