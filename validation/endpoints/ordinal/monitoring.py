"""An ordinal biomarker in a monitoring study."""

from validation.endpoints.nominal.monitoring import WatchedLevels
from validation.endpoints.ordinal.biomarker import Ordinal


class WatchedOrdinal(WatchedLevels, Ordinal):
    """A biomarker whose levels have an order, in routine use."""


BIOMARKER = WatchedOrdinal
