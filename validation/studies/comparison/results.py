"""Everything that the report of a comparison shows."""

from typing import Literal

from device.decision import Thresholds
from device.schema import Frozen
from validation.analysis.flow import Flow, RawValue, RowOutcome
from validation.analysis.performance import Performance
from validation.analysis.results import Results
from validation.stats.metrics import Metric
from validation.stats.paired import Paired
from validation.studies.comparison.protocol import CANDIDATE

Effect = Literal["newly wrong", "no longer called", "still undecided", "no longer wrong", "newly right"]
"""What a changed call means for the patient, from worst to best."""


def column_of(role: str, column: str) -> str:
    """In `cases.csv` the plain columns are the candidate's, and a baseline's end in its name."""
    return column if role == CANDIDATE else f"{column}:{role}"


class Edges(Frozen):
    """A row of `thresholds.csv`."""

    role: str
    biomarker: str
    negative: float | None = None
    positive: float | None = None


class DeviceResults(Performance):
    thresholds: Thresholds
    roc: list[tuple[float, float]]


class Difference(Paired):
    """`first` is the candidate and `second` the baseline."""

    adjusted_p_value: float | None = None
    """After Holm's correction, over every test in the study."""


class Change(Frozen):
    case_id: str
    reference: str
    effect: Effect
    was: str
    now: str
    score_was: float | None
    score_now: float | None


class Against(Frozen):
    """The candidate against one baseline."""

    differences: dict[Metric, Difference]
    calls: dict[str, dict[str, int]] | None
    """Cases by the baseline's call, then the candidate's. `None` if either has no thresholds."""
    changes: list[Change]
    """Every case whose call changed, the worst first."""


class BiomarkerResults(Frozen):
    flow: Flow
    devices: dict[str, DeviceResults]
    baselines: dict[str, Against]


class ComparisonResults(Results):
    biomarkers: dict[str, BiomarkerResults]
    values: list[RawValue]
    rows: list[RowOutcome]
