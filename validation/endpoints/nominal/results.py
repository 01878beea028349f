"""Everything that the report of a clinical study shows about a biomarker with levels."""

from typing import Literal

from validation.analysis.flow import ByClass
from validation.endpoints.clinical import Accounting
from validation.endpoints.nominal.performance import LevelPerformance
from validation.stats.estimate import Estimate


class LevelGroup(LevelPerformance):
    name: str
    too_small: bool
    p_values: dict[str, float] = {}
    """By metric: whether it differs from the other groups together, after Holm's correction."""


class LevelsRestored(LevelPerformance):
    """The test set with the cases of one exclusion kept."""

    added: ByClass


class LevelResults(Accounting, LevelPerformance):
    answers: Literal["calls", "probabilities", "score"]
    """What the device gave."""
    majority_baseline: Estimate
    against_rest: dict[str, dict[str, dict[str, Estimate]]]
    """The binary metrics, by `level` or `from_level`, then by the level."""
    roc: dict[str, list[tuple[float, float]]]
    """For each level against the rest, or, where they have an order, from each level up."""
    steps: dict[int, int]
    """Where levels have an order, the cases by how many levels the call is above the reference."""
    secondary: dict[str, LevelPerformance]
    restored: dict[str, LevelsRestored]
    subgroups: dict[str, list[LevelGroup]]
