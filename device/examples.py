"""Inputs whose scores are known from the model's owner. They show that a bundle computes the owner's function."""

from collections.abc import Collection
from typing import Literal, Self

from pydantic import Field

from device.scorer import Pooled, Stored
from device.settings import Share

TOLERANCE = 1e-3
MAX_TOLERANCE = 0.02
_TELLING = 0.01
"""A score closer than this to 0 or 1 hardly moves, even if the tiles are resized or scaled wrongly."""


class OwnerExample(Stored):
    """The file holds one array, `values`: tiles as the networks are shown them, or their features."""

    kind: Literal["tile", "tiles", "slide", "features"]
    scores: dict[str, Share] = Field(min_length=1)
    """The owner's, by biomarker."""
    tolerance: float = Field(default=TOLERANCE, gt=0, le=MAX_TOLERANCE)
    sample_scores: dict[str, Share] | None = None
    """Of a large example only a sample of tiles is kept. These are its scores from when the whole agreed."""

    @property
    def file(self) -> str:
        return f"examples/{self.weights}.safetensors"

    @property
    def expected(self) -> tuple[dict[str, float], float]:
        """What the file must score, and within what."""
        return (self.scores, self.tolerance) if self.sample_scores is None else (self.sample_scores, TOLERANCE)

    def score_in(self, pooled: Pooled) -> float:
        """The number to compare with the owner's. NaN if no tile is invasive."""
        if self.kind == "tile" and pooled.tile_scores is not None:
            return float(pooled.tile_scores[0])
        return float("nan") if pooled.score is None else pooled.score

    def tells_about(self, biomarker: str) -> bool:
        """Whether a wrongly wrapped model would be likely to miss this example."""
        return _TELLING <= self.scores.get(biomarker, 0) <= 1 - _TELLING

    def without(self, biomarkers: Collection[str]) -> Self:
        """For a bundle in which these have other models than the owner's."""
        scores, sample = (
            given and {name: score for name, score in given.items() if name not in biomarkers}
            for given in (self.scores, self.sample_scores)
        )
        return self.model_copy(update={"scores": scores, "sample_scores": sample})
