"""An ordinal biomarker in a comparison."""

from validation.endpoints.nominal.comparison import ComparedLevels
from validation.endpoints.ordinal.biomarker import Ordinal


class ComparedOrdinal(ComparedLevels, Ordinal):
    """A biomarker whose levels have an order, in a comparison."""


BIOMARKER = ComparedOrdinal
