"""The decision rule. The device and every study call this one copy."""

from enum import StrEnum
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import model_validator

from device.schema import Frozen


class Call(StrEnum):
    NEGATIVE = "negative"
    INDETERMINATE = "indeterminate"
    POSITIVE = "positive"
    NO_RESULT = "no_result"


class Thresholds(Frozen):
    """The edges of the grey zone. A side without a threshold calls nobody."""

    negative: float | None = None
    """Scores at or below this are negative."""
    positive: float | None = None
    """Scores at or above this are positive."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.negative is not None and self.positive is not None and self.negative >= self.positive:
            raise ValueError("the negative threshold must be below the positive one")
        return self

    def calls(self, scores: ArrayLike) -> NDArray[np.str_]:
        """The call for each score, as the text of a `Call`. A missing or infinite score is no result."""
        values = np.asarray(scores, dtype=np.float64)
        negative = -np.inf if self.negative is None else self.negative
        positive = np.inf if self.positive is None else self.positive
        return np.select(
            [~np.isfinite(values), values <= negative, values >= positive],
            [Call.NO_RESULT.value, Call.NEGATIVE.value, Call.POSITIVE.value],
            Call.INDETERMINATE.value,
        )

    def call(self, score: float) -> Call:
        return Call(self.calls(score).item())
