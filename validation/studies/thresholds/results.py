"""Everything that the report of a fit shows."""

from validation.analysis.flow import RawValue, RowOutcome
from validation.analysis.results import Results
from validation.endpoints.thresholds import Fitted
from validation.record.manifest import Verdict


class ThresholdsResults(Results):
    biomarkers: dict[str, Fitted]
    values: list[RawValue]
    rows: list[RowOutcome]

    @property
    def verdict(self) -> Verdict:
        return "fail" if any(each.fails for each in self.findings) else "fitted"
