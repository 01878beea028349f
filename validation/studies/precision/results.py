"""Everything that the report of a precision study shows."""

from validation.analysis.flow import RowOutcome
from validation.analysis.results import Results
from validation.endpoints.precision import Repeatability


class PrecisionResults(Results):
    biomarkers: dict[str, Repeatability]
    rows: list[RowOutcome]
