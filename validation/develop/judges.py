"""How an epoch is judged on the validation tiles. Higher is better, and each metric picks its own best epoch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from validation.develop.bags import Bag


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
