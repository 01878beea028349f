"""Everything that the report of an explanation shows."""

from device.schema import Frozen
from validation.analysis.results import Results
from validation.stats.estimate import Estimate


class ConceptExamples(Frozen):
    name: str
    patches: int
    cases: int | None = None
    """Not known for a folder."""
    picture: str
    against_patches: int | None = None
    """What the concept is set against, unless that is random tissue."""
    against_cases: int | None = None
    against_picture: str | None = None


class Heatmap(Frozen):
    biomarker: str
    case_id: str
    slide: str
    score: float
    picture: str


class ConceptEffect(Frozen):
    """What one concept does to one class."""

    biomarker: str
    side: str
    concept: str
    patches: int
    """That the model puts in the class."""
    accuracy: float
    """Of the concept's classifiers, on patches that they were not fitted to."""
    tcav: Estimate
    effect: Estimate
    strength: Estimate
    random_reach: float | None = None
    """The strength that random concepts stay under, at the protocol's confidence."""
    p_value: float | None = None
    adjusted_p: float | None = None
    """By Holm's method, over all the concepts and classes."""
    found: bool = False


class Scores(Frozen):
    patches: int
    quartiles: tuple[float, float, float] | None
    histogram: list[int]
    """Over equal bins from 0 to 1."""


class Cluster(Frozen):
    number: int
    patches: int
    slides: int
    cases: int
    scores: dict[str, Scores]
    picture: str


class ExplanationResults(Results):
    cases: int
    layers: dict[str, str]
    concepts: list[ConceptExamples]
    effects: list[ConceptEffect]
    clusters: list[Cluster]
    heatmaps: list[Heatmap]
