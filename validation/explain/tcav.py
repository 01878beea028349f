"""Testing with concept activation vectors (Kim et al., 2018), on arrays."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDClassifier

from validation.stats.estimate import Floats, Integers


@dataclass(frozen=True)
class Direction:
    vector: Floats
    """Of length 1, from the random patches towards the concept."""
    accuracy: float
    """Balanced, on the patches that it was not fitted to."""

    def score(self, gradients: Floats) -> float:
        """The TCAV score: the share of patches whose prediction rises along it."""
        return float(np.mean(gradients @ self.vector > 0))

    def effect(self, gradients: Floats) -> float:
        """Its mean cosine with gradients of length 1. Unlike the score, this tells a slight rise from a steep one."""
        return float(np.mean(gradients @ self.vector))


def unit_rows(rows: Floats) -> Floats:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), np.finfo(np.float32).tiny))


def all_alike(gradients: Floats) -> bool:
    """As they are when only a linear classifier follows the layer, which leaves every score at 0 or 1."""
    units = unit_rows(gradients)
    return bool(np.allclose(units, units[0], atol=1e-5))


def directions(concept: Floats, pool: Floats, size: int, repeats: int, rng: np.random.Generator) -> Iterator[Direction]:
    """Each from a new draw of `size` of the concept's activations and as many of the pool's."""
    for _ in range(repeats):
        examples, others = rng.permutation(len(concept)), rng.permutation(len(pool))
        machine = _fit(concept[examples[:size]], pool[others[:size]], rng)
        found, rejected = machine(concept[examples[size:]]).mean(), 1 - machine(pool[others[size:]]).mean()
        yield Direction(machine.vector, float(found + rejected) / 2)


def random_directions(
    pool: Floats, cases: Integers, spread: int, size: int, count: int, rng: np.random.Generator
) -> Iterator[Direction]:
    """The same, for concepts whose examples are random patches of `spread` random cases.

    The patches of a case are alike, so examples from a few cases stand out whatever they show.
    """
    for _ in range(count):
        order = rng.permutation(cases.max() + 1)[cases]
        among = np.flatnonzero(order <= max(spread - 1, np.partition(order, size - 1)[size - 1]))
        examples, others = rng.choice(among, size, replace=False), rng.choice(len(pool), size, replace=False)
        yield Direction(_fit(pool[examples], pool[others], rng).vector, 0.5)


def effective_cases(cases: Integers) -> int:
    """How many cases of equal weight these patches amount to (Kish)."""
    return round(len(cases) ** 2 / int(np.sum(np.bincount(cases) ** 2)))


@dataclass(frozen=True)
class _Plane:
    vector: Floats
    offset: float

    def __call__(self, activations: Floats) -> Floats:
        return np.asarray(activations @ self.vector > self.offset, dtype=np.float64)


def _fit(examples: Floats, others: Floats, rng: np.random.Generator) -> _Plane:
    both = np.concatenate([examples, others]).astype(np.float64)
    # One scale for all channels: it suits the solver's step size, and turns no direction.
    centre = both.mean(axis=0)
    scale = float(np.linalg.norm(both - centre) / np.sqrt(len(both))) or 1.0
    machine = SGDClassifier(loss="hinge", alpha=1e-4, max_iter=1000, tol=1e-3, random_state=int(rng.integers(2**32)))
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):  # random labels need not converge
        machine.fit((both - centre) / scale, np.arange(len(both)) < len(examples))
    length = float(np.linalg.norm(machine.coef_)) or 1.0
    vector = machine.coef_[0] / length
    return _Plane(vector, float(centre @ vector - scale * machine.intercept_[0] / length))
