"""How an epoch is judged on the validation tiles. Higher is better, and each metric picks its own best epoch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from device.scorer import Mean
from validation.develop.bags import Bag
from validation.stats.metrics import count
from validation.stats.thresholds import Targets, fit_empirical


class Judge(Protocol):
    """Its `repr` is part of a training's identity in the cache, so make it a dataclass."""

    def __call__(self, bags: Sequence[Bag], probabilities: Sequence[NDArray[np.float64]]) -> dict[str, float]:
        """`probabilities` has, for each bag, an array of tiles x classes."""


@dataclass(frozen=True)
class ByTile:
    """The AUC of each class against the rest, averaged."""

    def __call__(self, bags: Sequence[Bag], probabilities: Sequence[NDArray[np.float64]]) -> dict[str, float]:
        labels, scores = np.concatenate([bag.labels for bag in bags]), np.concatenate(probabilities)
        return {"auc": float(np.mean([roc_auc_score(labels == c, scores[:, c]) for c in np.unique(labels)]))}


@dataclass(frozen=True)
class BySlide:
    """A slide's score is its tiles' mean. `trr` is the share of slides that can be called within the targets."""

    targets: Targets

    def __call__(self, bags: Sequence[Bag], probabilities: Sequence[NDArray[np.float64]]) -> dict[str, float]:
        positive = np.array([bag.labels[0] == 1 for bag in bags])
        scores = np.array([Mean()(tiles[:, 1]) for tiles in probabilities])
        calls = fit_empirical(positive, scores, self.targets).thresholds.calls(scores)
        return {"auc": float(roc_auc_score(positive, scores)), "trr": count(positive, calls).definite / len(bags)}
