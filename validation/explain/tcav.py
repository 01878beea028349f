"""Testing with concept activation vectors (Kim et al., 2018), on arrays."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import SGDClassifier

from validation.stats.estimate import Floats, Integers

FEWEST_RANDOM_CONCEPTS = 99
ENOUGH_MATCHES = 20


@dataclass(frozen=True)
class Direction:
    vector: Floats
    """From the contrasting patches towards the concept. That of one classifier has length 1."""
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


@dataclass(frozen=True)
class Makeup:
    """All that a random set of patches takes over from a real one."""

    patches: int
    cases: int
    """The patches of a case are alike, so examples from a few cases stand out whatever they show."""

    @classmethod
    def of(cls, cases: Integers) -> "Makeup":
        """From each patch's case. They count as the number of cases of equal weight that they amount to (Kish)."""
        return cls(len(cases), round(len(cases) ** 2 / int(np.sum(np.bincount(cases) ** 2))))


def directions(
    concept: Floats, contrast: Floats, size: int, repeats: int, rng: np.random.Generator
) -> Iterator[Direction]:
    """Each from a new draw of `size` of the concept's activations and as many of those that it is set against."""
    for _ in range(repeats):
        examples, others = rng.permutation(len(concept)), rng.permutation(len(contrast))
        machine = _fit(concept[examples[:size]], contrast[others[:size]], rng)
        found, rejected = machine(concept[examples[size:]]).mean(), 1 - machine(contrast[others[size:]]).mean()
        yield Direction(machine.vector, float(found + rejected) / 2)


def random_directions(
    pool: Floats,
    cases: Integers,
    concept: Makeup,
    contrast: Makeup,
    size: int,
    real: Sequence[Direction],
    rng: np.random.Generator,
) -> Iterator[Direction]:
    """One random concept after another, each as the mean of as many directions as the real one has.

    Its two sides share no patch, and as few cases as they can. The directions of a concept that is plain to see agree,
    so their mean is long whichever way it points. Each random mean gets that length, and only the way is compared.
    """
    length = np.linalg.norm(_mean_vector(real))
    while True:
        order = rng.permutation(cases.max() + 1)[cases]
        examples = _from_first_cases(order, min(concept.patches, len(pool) // 2), concept.cases, rng)
        rest = np.setdiff1d(np.arange(len(pool)), examples)
        others = rest[_from_first_cases(-order[rest], min(contrast.patches, len(rest)), contrast.cases, rng)]
        draws = ([pool[rng.choice(side, size, replace=False)] for side in (examples, others)] for _ in real)
        total = np.sum([_fit(first, second, rng).vector for first, second in draws], axis=0)
        yield Direction(length * unit_rows(total), 0.5)


def until_settled(
    random: Iterator[Direction], real: Sequence[Direction], classes: Sequence[Floats], most: int
) -> Iterator[Direction]:
    """Stops once so many random concepts have matched the real one, in every class, that it cannot be found.

    The p-value stays valid (Besag and Clifford, 1991). `classes` holds the gradients of each class's patches.
    """
    gradients = np.array([each.mean(axis=0) for each in classes if len(each)]).reshape(-1, len(real[0].vector))
    effects = np.abs(gradients @ _mean_vector(real))
    matched = np.zeros(len(gradients))
    for number, direction in enumerate(islice(random, most), 1):
        yield direction
        matched += np.abs(gradients @ direction.vector) >= effects
        if number >= FEWEST_RANDOM_CONCEPTS and np.all(matched >= ENOUGH_MATCHES):
            return


def _mean_vector(directions: Sequence[Direction]) -> Floats:
    return np.asarray(np.mean([each.vector for each in directions], axis=0))


def _from_first_cases(order: Integers, patches: int, cases: int, rng: np.random.Generator) -> Integers:
    """Random patches of the cases that come first, and of more cases only if those have too few."""
    last = max(np.unique(order)[:cases][-1], np.partition(order, patches - 1)[patches - 1])
    return rng.choice(np.flatnonzero(order <= last), patches, replace=False)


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
    with (
        warnings.catch_warnings(category=ConvergenceWarning, action="ignore"),  # random labels need not converge
        config_context(assume_finite=True, skip_parameter_validation=True),  # the checks take as long as the fit
    ):
        machine.fit((both - centre) / scale, np.arange(len(both)) < len(examples))
    length = float(np.linalg.norm(machine.coef_)) or 1.0
    vector = machine.coef_[0] / length
    return _Plane(vector, float(centre @ vector - scale * machine.intercept_[0] / length))
