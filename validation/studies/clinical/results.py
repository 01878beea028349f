"""Everything that the report of a clinical study shows."""

from device.decision import Thresholds
from device.schema import Frozen
from validation.analysis.flow import ByClass, Flow, RawValue, RowOutcome
from validation.analysis.performance import Performance
from validation.analysis.results import Results
from validation.stats.differences import Shift
from validation.stats.estimate import Estimate


class SizeCheck(Frozen):
    of: str
    cases: ByClass
    needed: int | None
    """None where a class is empty."""
    passed: bool


class Histogram(Frozen):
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


class EarlyCalls(Frozen):
    changed: int
    """Test cases whose early call differs from the call from every tile."""
    mean_tiles: float


class BiomarkerResults(Performance):
    thresholds: Thresholds
    qualified: bool
    best_accuracy: float | None
    flow: Flow
    no_results: dict[str, int]
    """Test cases by reason."""
    context: dict[str, Estimate]
    at_prevalence: dict[str, dict[str, Estimate]]
    auc_within_sites: Estimate | None
    threshold_set: Performance | None
    shift: Shift | None
    """From the threshold set to the test set."""
    before: Performance | None
    """What the protocol's bundle gave on the test set, if the run derived another."""
    early: EarlyCalls | None
    secondary: dict[str, Performance]
    restored: dict[str, Restored]
    sample_size: list[SizeCheck]
    characteristics: dict[str, dict[str, dict[str, int]]]
    """Cases by factor, group and set."""
    subgroups: dict[str, list[Group]]
    histogram: Histogram | None
    roc: list[tuple[float, float]]
    trade_off: list[TradeOff]


class GalleryRow(Frozen):
    """A row of `gallery.csv`: one slide's highest and lowest scoring tiles."""

    biomarker: str
    outcome: str
    case_id: str
    picture: str
    tile_scores: str


class SlideQuality(Frozen):
    outcomes: dict[str, int]
    """Slides that were scored, and the others by reason."""
    tiles: dict[str, int]
    usable_per_slide: list[int]
    """Of the scored slides, rising."""
    stated_resolution: int
    numeric_paths: list[str]
    refused: list[tuple[str, str]]
    """Case and reason."""


class ClinicalResults(Results):
    biomarkers: dict[str, BiomarkerResults]
    groups: dict[str, list[str]]
    """The groups of each factor, in order."""
    values: list[RawValue]
    rows: list[RowOutcome]
    quality: SlideQuality | None = None
    gallery: list[GalleryRow] = []
