"""Everything that the report of a precision study shows."""

from device.decision import Thresholds
from device.schema import Frozen
from validation.analysis.flow import RowOutcome
from validation.analysis.results import Results
from validation.stats.agreement import AgreementMetric, Components
from validation.stats.estimate import Estimate


class Across(Frozen):
    """One kind of pair of scans."""

    cases: int
    pairs: int
    metrics: dict[AgreementMetric, Estimate]


class FactorLevel(Frozen):
    """The scans of one scanner, operator or the like."""

    scans: int
    no_result_rate: Estimate
    offset: Estimate
    """How far a case's mean score here lies above its mean at the factor's other levels."""


class CaseScans(Frozen):
    case_id: str
    calls: dict[str, int]
    lowest: float | None
    mean: float | None
    highest: float | None


class BiomarkerResults(Frozen):
    thresholds: Thresholds
    calls: dict[str, int]
    """Scans by their call."""
    no_result_rate: Estimate
    across: dict[str, Across]
    components: Components
    levels: dict[str, dict[str, FactorLevel]]
    cases: list[CaseScans]
    """By rising mean score."""


class PrecisionResults(Results):
    biomarkers: dict[str, BiomarkerResults]
    rows: list[RowOutcome]
