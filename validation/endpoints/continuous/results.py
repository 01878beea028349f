"""Everything that the report of a clinical study shows about a continuous biomarker."""

from validation.endpoints.clinical import Accounting
from validation.endpoints.continuous.readings import Closeness, CutOff
from validation.stats.estimate import Estimate


class MeasuredGroup(Closeness):
    name: str
    too_small: bool
    p_values: dict[str, float] = {}
    """By metric: whether it differs from the other groups together, after Holm's correction."""


class LevelBand(Closeness):
    """The test cases whose reference lies in one part of its spread."""

    lowest: float
    highest: float


class ContinuousResults(Accounting, Closeness):
    points: list[tuple[float, float]]
    bands: list[LevelBand]
    cut_offs: list[CutOff]
    within_limits: Estimate
    """The share of differences that lie between the limits of agreement."""
    pearson_within_sites: Estimate | None
    secondary: dict[str, Closeness]
    restored: dict[str, Closeness]
    """By exclusion, the test set with its cases kept."""
    subgroups: dict[str, list[MeasuredGroup]]
