"""Networks, what their outputs mean, and how the scores of tiles become the score of a slide."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from device.provenance import Development
from device.schema import Frozen
from device.settings import Colour, Positive, Sha256, Share, Stain, Tiles

Output = Literal["negative", "positive", "tumour", "other"]
Floats = NDArray[np.float64]

_INVASIVE: tuple[Output, ...] = ("tumour", "positive", "negative")


def _sigmoid(log_odds: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, -log_odds)), dtype=np.float64)


class Architecture(Frozen):
    """How to build a network and feed it."""

    backbone: str = Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.]*$")
    """The name of a timm model."""
    arguments: dict[str, bool | int | float | str | tuple[int, ...]] = Field(default_factory=dict)
    """Passed on to timm, such as `img_size` for a vision transformer."""
    mean: Colour = (0.485, 0.456, 0.406)
    """Subtracted from red, green and blue on a scale of 0 to 1."""
    std: tuple[Positive, Positive, Positive] = (0.229, 0.224, 0.225)


class Network(Architecture):
    weights: Sha256
    """Names a timm state dict in the bundle, by its hash."""


class Mean(Frozen):
    """The slide's score is the mean of its tiles' scores."""

    method: Literal["mean"] = "mean"

    def __call__(self, scores: ArrayLike) -> float:
        return float(np.mean(np.asarray(scores, dtype=np.float64)))


class Histogram(Frozen):
    """Logistic regression on the share of tiles in each of some equal bins of score."""

    method: Literal["histogram"] = "histogram"
    coefficients: tuple[float, ...] = Field(min_length=2)
    """One for each bin, from the lowest scores up."""
    intercept: float

    @staticmethod
    def features(scores: ArrayLike, bins: int) -> Floats:
        counts, _ = np.histogram(np.asarray(scores, dtype=np.float64), bins=bins, range=(0, 1))
        return np.asarray(counts / counts.sum(), dtype=np.float64)

    def __call__(self, scores: ArrayLike) -> float:
        logit = self.features(scores, len(self.coefficients)) @ self.coefficients + self.intercept
        return float(_sigmoid(logit))


Aggregator = Annotated[Mean | Histogram, Field(discriminator="method")]


class Classifier(Frozen):
    """One or more networks with named outputs."""

    networks: tuple[Network, ...] = Field(min_length=1)
    """Several are combined by the geometric mean of their probabilities."""
    outputs: tuple[Output, ...]
    """What each logit stands for, in order. Several go through a softmax, and a single one through a sigmoid."""
    min_invasive: Share = 0.5
    """A tile is invasive if the outputs that are not `other` sum to this or more."""
    development: Development = Development()

    def _require_outputs(self, *allowed: set[Output]) -> Self:
        if sorted(self.outputs) not in map(sorted, allowed):
            choices = " or ".join(f"[{', '.join(sorted(names))}]" for names in allowed)
            raise ValueError(f"the outputs must be {choices}, in the network's order")
        return self

    def invasive(self, logits: ArrayLike) -> NDArray[np.bool_]:
        """Which tiles are invasive, from logits of networks x tiles x outputs."""
        return self.invasive_scores(logits) >= self.min_invasive

    def invasive_scores(self, logits: ArrayLike) -> Floats:
        return _sigmoid(self._log_odds(logits, _INVASIVE, ("other",)))

    def _log_odds(self, logits: ArrayLike, these: tuple[Output, ...], those: tuple[Output, ...]) -> Floats:
        # The softmax of the mean logit is the geometric mean of the softmaxes, scaled to sum to 1.
        mean = np.asarray(logits, dtype=np.float64).mean(axis=0)
        names = list(self.outputs)
        if len(names) == 1:
            names.append("negative" if names == ["positive"] else "other")
            mean = np.column_stack([mean, np.zeros(len(mean))])
        ours, theirs = (np.logaddexp.reduce(mean[:, [n in side for n in names]], axis=1) for side in (these, those))
        return np.asarray(ours - theirs, dtype=np.float64)


class BiomarkerModel(Classifier):
    """Scores the bundle's tiles. With an `other` output it also decides which of them are invasive."""

    outputs: tuple[Output, ...] = ("negative", "positive")
    aggregator: Aggregator = Mean()

    @model_validator(mode="after")
    def _named(self) -> Self:
        return self._require_outputs({"positive"}, {"negative", "positive"}, {"negative", "positive", "other"})

    @property
    def is_plain_mean(self) -> bool:
        """The score is a mean over tiles known beforehand, which reduced precision and early calls both need."""
        return isinstance(self.aggregator, Mean) and "other" not in self.outputs

    def tile_scores(self, logits: ArrayLike) -> NDArray[np.float32]:
        """Positive against negative, from logits of networks x tiles x outputs. NaN where a tile is not invasive."""
        return np.where(self.invasive(logits), _sigmoid(self.log_odds(logits)), np.nan).astype(np.float32)

    def log_odds(self, logits: ArrayLike) -> Floats:
        return self._log_odds(logits, ("positive",), ("negative",))


class TumourModel(Classifier):
    """Yields a mask on a grid of its own. A tile is scored if its centre lies in the mask."""

    outputs: tuple[Output, ...] = ("other", "tumour")
    tiles: Tiles = Tiles()
    stain: Stain | None = None
    """Without this, the tumour model sees the slide's own colours."""

    @model_validator(mode="after")
    def _named(self) -> Self:
        return self._require_outputs({"tumour"}, {"other", "tumour"}, {"negative", "positive", "other"})
