"""Everything that the report of a patch study shows."""

from typing import Literal

from device.schema import Frozen
from validation.analysis.results import Results
from validation.stats.estimate import Estimate

TASKS = {
    "invasive": (("tumour", "positive", "negative"), ("other",)),
    "biomarker": (("positive",), ("negative",)),
}
"""The reference classes that each score should put high, and low."""


class SlideCut(Frozen):
    """A row of `slides.csv`: how many patches of each class a slide gave."""

    case_id: str
    slide: str
    set: str
    slide_hash: str | None = None
    tumour: int = 0
    positive: int = 0
    negative: int = 0
    other: int = 0
    failure: str | None = None
    quality: float | None = None
    """Of the alignment, if the regions were drawn on another section."""
    residual: float | None = None


class Mistakes(Frozen):
    task: str
    side: Literal["missed", "false"]
    picture: str


class Task(Frozen):
    metrics: dict[str, Estimate]
    roc: list[tuple[float, float]]
    patches: int
    cases: int


class SetSize(Frozen):
    cases: int
    slides: int
    patches: dict[str, int]


class Label(Frozen):
    label: str
    used_as: str | None = None
    count: int


class Alignments(Frozen):
    tried: int
    failed: int
    lowest_quality: float | None
    median_quality: float | None
    largest_residual: float | None


class FittedStage(Frozen):
    positive: int
    negative: int
    unscored: int
    """Slides without a result, which it was not fitted on."""
    coefficients: list[float]
    intercept: float


class PatchResults(Results):
    biomarker: str
    tasks: dict[str, Task]
    confusion: dict[str, dict[str, int]]
    """Test patches by reference class, then by call."""
    sets: dict[str, SetSize]
    labels: list[Label]
    unusable: list[SlideCut]
    alignments: Alignments | None
    epochs: list[int]
    """The one that was kept of each network that this run trained."""
    stage_2: FittedStage | None
    mistakes: list[Mistakes]
