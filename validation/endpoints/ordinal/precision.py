"""An ordinal biomarker in a precision study."""

from validation.endpoints.nominal.precision import RepeatedLevels
from validation.endpoints.ordinal.biomarker import Ordinal


class RepeatedOrdinal(RepeatedLevels, Ordinal):
    """A biomarker whose levels have an order, over repeat scans."""


BIOMARKER = RepeatedOrdinal
