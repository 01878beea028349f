"""Everything that the report of a clinical study shows about a binary biomarker."""

from device.decision import Thresholds
from device.schema import Frozen
from validation.analysis.flow import ByClass
from validation.endpoints.binary.performance import Performance
from validation.endpoints.clinical import Accounting
from validation.endpoints.probabilities import Reliability
from validation.stats.differences import Shift
from validation.stats.estimate import Estimate


class SizeCheck(Frozen):
    of: str
    cases: ByClass
    needed: int | None
    """None where a class is empty."""
    passed: bool


class ScoreHistogram(Frozen):
    edges: list[float]
    positive: list[int]
    negative: list[int]


class TradeOff(Frozen):
    """The best pair for one target on the threshold set, and what it gave there and on the test set."""

    target: float
    fitted: tuple[float, float]
    """TRR and accuracy."""
    tested: tuple[float, float] | None


class Group(Performance):
    name: str
    too_small: bool
    shares: dict[str, float | None]
    """The group's part of all `correct`, `wrong` and `all` calls."""
    p_values: dict[str, float] = {}
    """By metric: whether it differs from the other groups together, after Holm's correction."""


class Restored(Performance):
    """The test set with the cases of one exclusion kept."""

    added: ByClass


class EarlyCalling(Frozen):
    changed: int
    """Test cases whose early call differs from the call from every tile."""
    mean_tiles: float


class BinaryResults(Accounting, Performance):
    thresholds: Thresholds
    qualified: bool
    best_accuracy: float | None
    context: dict[str, Estimate]
    at_prevalence: dict[str, dict[str, Estimate]]
    auc_within_sites: Estimate | None
    threshold_set: Performance | None
    shift: Shift | None
    """From the threshold set to the test set."""
    before: Performance | None
    """What the protocol's bundle gave on the test set, if the run derived another."""
    early: EarlyCalling | None
    secondary: dict[str, Performance]
    restored: dict[str, Restored]
    sample_size: list[SizeCheck]
    subgroups: dict[str, list[Group]]
    histogram: ScoreHistogram | None
    roc: list[tuple[float, float]]
    trade_off: list[TradeOff]
    probabilities: Reliability | None
