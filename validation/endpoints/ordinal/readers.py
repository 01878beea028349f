"""An ordinal biomarker in a reader study."""

from collections.abc import Mapping
from typing import ClassVar, Literal

from validation.endpoints.nominal.readers import ReadLevels
from validation.endpoints.ordinal.biomarker import Ordinal


class ReadOrdinal(ReadLevels, Ordinal):
    type: Literal["ordinal"]
    """One of several levels that have an order, such as a grade."""

    headline: ClassVar[tuple[str, ...]] = ("accuracy", "within_one", "quadratic_kappa", "overgrading", "undergrading")
    pairwise: ClassVar[tuple[str, ...]] = ("accuracy", "within_one", "kappa", "linear_kappa", "quadratic_kappa")
    by_chance: ClassVar[Mapping[str, float]] = {"quadratic_kappa": 0}


BIOMARKER = ReadOrdinal
