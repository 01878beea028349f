"""Everything that the report of a fit shows."""

from validation.analysis.flow import RawValue, RowOutcome
from validation.analysis.results import Results
from validation.endpoints.thresholds import Fitted


class ThresholdsResults(Results):
    biomarkers: dict[str, Fitted]
    values: list[RawValue]
    rows: list[RowOutcome]
