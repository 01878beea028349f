"""An ordinal biomarker in a clinical study."""

from validation.endpoints.nominal.clinical import ValidatedLevels
from validation.endpoints.ordinal.biomarker import Ordinal


class ValidatedOrdinal(ValidatedLevels, Ordinal):
    """A biomarker whose levels have an order, against a reference."""


BIOMARKER = ValidatedOrdinal
