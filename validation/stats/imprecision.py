"""Repeatability, within-lab precision and reproducibility of one sample, by the analysis of variance of CLSI EP05.

Every factor is random. Sums of squares are sequential and are equated to their expectations (Henderson's first method),
which serves unbalanced designs too. A component that comes out negative counts as none.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, special

from validation.stats.auc import share_seen
from validation.stats.clustered import numbered
from validation.stats.estimate import Estimate, Floats, tail
from validation.stats.moments import heavy_tails

ImprecisionMetric = Literal[
    "repeatability_sd", "within_lab_sd", "reproducibility_sd", "repeatability_cv", "within_lab_cv", "reproducibility_cv"
]
IMPRECISION_METRICS: tuple[ImprecisionMetric, ...] = get_args(ImprecisionMetric)
Grouping = tuple[int, ...]
"""The number of each result's group."""


@dataclass(frozen=True)
class Anova:
    """The rows of the table that the design can tell apart. The last holds what differs between any two results."""

    sources: list[int]
    """The place of each row among the groupings."""
    contrasts: list[Floats]
    freedom: Floats
    solver: Floats
    """From mean squares to variance components."""

    def mean_squares(self, values: Floats) -> Floats:
        return np.array([np.mean((values @ contrasts) ** 2) for contrasts in self.contrasts])


@lru_cache(maxsize=16)
def _anova(groupings: tuple[Grouping, ...]) -> Anova:
    """Most samples of a study share one design, so it is worked out once."""
    results = len(groupings[0])
    explained = np.full((results, 1), results**-0.5)
    sources, contrasts, indicators = [], [], []
    for source, grouping in enumerate(groupings):
        members = np.equal.outer(grouping, range(max(grouping) + 1)).astype(float)
        directions, sizes, _ = np.linalg.svd(members - explained @ (explained.T @ members), full_matrices=False)
        if (new := directions[:, sizes > 1e-8]).size:
            explained = np.column_stack([explained, new])
            sources.append(source)
            contrasts.append(new)
            indicators.append(members)
    expected = [[np.sum((row.T @ members) ** 2) / row.shape[1] for members in indicators] for row in contrasts]
    return Anova(sources, contrasts, np.array([row.shape[1] for row in contrasts], dtype=float), linalg.inv(expected))


def _groupings(factors: Mapping[str, NDArray[Any]], nested: Collection[str], results: int) -> tuple[Grouping, ...]:
    """Each factor, then its combination with all before it, and last the single results."""
    found, cells = [], np.zeros(results, dtype=np.int64)
    for name, labels in factors.items():
        level = numbered(labels)
        cells = numbered(cells * results + level)
        found += [cells if name in nested else level, cells]
    return (*(tuple(grouping.tolist()) for grouping in found), tuple(range(results)))


def imprecision(
    values: Floats,
    factors: Mapping[str, NDArray[Any]],
    confidence: float,
    *,
    lab: str | None = None,
    nested: Collection[str] = (),
    step: float = 0,
) -> dict[ImprecisionMetric, Estimate]:
    """The finite results of one sample, with each one's level of every factor.

    `lab` names the factor that is the laboratory. A label of a `nested` factor holds only within the lab and the
    factors before it: day 1 at one site is not day 1 at another. `step` is what the results are rounded to.
    """
    kept = np.isfinite(values)
    if kept.sum() < 2:
        return dict.fromkeys(IMPRECISION_METRICS, Estimate(reason="fewer than two results"))
    labels = {name: factors[name][kept] for name in sorted(factors, key=lambda name: name != lab)}
    order = np.lexsort((values[kept], *(numbered(each) for each in reversed(labels.values()))))
    values = values[kept][order]
    groupings = _groupings({name: each[order] for name, each in labels.items()}, nested, len(values))
    anova = _anova(groupings)
    sources = np.array(anova.sources)
    of_lab, of_repeats = (sources == 0) & (lab is not None), sources == len(groupings) - 1
    scopes = {
        "repeatability": of_repeats if of_repeats.any() else "no two results were measured under the same conditions",
        "within_lab": ~of_lab if (~of_lab & ~of_repeats).any() else "no factor, such as the day, varies within a lab",
        "reproducibility": of_lab | ~of_lab if of_lab.any() else "the results are not from two or more labs",
    }
    mean = math.fsum(values) / len(values)
    deviations = values - mean if np.ptp(values) else np.zeros(len(values))
    squares = anova.mean_squares(deviations)
    lowest, highest = _bounds(anova, squares, deviations, step, confidence)
    mean_reach = float(np.max(-special.stdtrit(anova.freedom, tail(confidence)) * np.sqrt(squares / len(values))))
    components = np.maximum(anova.solver @ squares, 0)
    found = {}
    for scope, counted in scopes.items():
        if isinstance(counted, str):
            found[f"{scope}_sd"] = found[f"{scope}_cv"] = Estimate(reason=counted)
            continue
        # The modified large-sample interval of Graybill and Wang. Satterthwaite's is too liberal with few labs.
        weights, variance = counted @ anova.solver, components[counted].sum()
        moves = weights * (np.array([lowest, highest]) - squares)
        lower = weights @ squares - np.linalg.norm(moves.min(axis=0))
        upper = variance + np.linalg.norm(moves.max(axis=0))
        sd = math.sqrt(max(lower, 0)), math.sqrt(variance), math.sqrt(upper)
        found[f"{scope}_sd"] = Estimate(lower=sd[0], value=sd[1], upper=sd[2], denominator=len(values))
        found[f"{scope}_cv"] = _relative(*sd, mean, mean_reach, len(values))
    return {metric: found[metric] for metric in IMPRECISION_METRICS}


def _bounds(anova: Anova, squares: Floats, deviations: Floats, step: float, confidence: float) -> tuple[Floats, Floats]:
    """Chi-squared bounds of each mean square. The last has fewer degrees of freedom on the side that is judged,
    because replicates are often skewed, and its bound allows for a rounded result that differs only now and then."""
    lowest = squares * anova.freedom / special.chdtri(anova.freedom, tail(confidence))
    residuals = anova.contrasts[-1] @ (deviations @ anova.contrasts[-1])
    freedom = anova.freedom.copy()
    freedom[-1] /= 1 + (2 + 30 * heavy_tails(residuals)) * freedom[-1] / (len(residuals) + 10)
    highest = squares * freedom / special.chdtri(freedom, 1 - tail(confidence))
    highest[-1] = max(highest[-1], (1 - share_seen(int(anova.freedom[-1]), confidence)) * step**2)
    return lowest, highest


def _relative(lower: float, sd: float, upper: float, mean: float, mean_reach: float, results: int) -> Estimate:
    """The coefficient of variation, as a share. The mean is uncertain too."""
    if mean <= 0:
        return Estimate(reason="the mean is not above zero")
    if mean_reach >= mean:
        return Estimate(value=sd / mean, denominator=results, reason="no interval, because the mean could be zero")
    below = math.hypot((sd - lower) / mean, sd / mean - sd / (mean + mean_reach))
    above = math.hypot((upper - sd) / mean, sd / (mean - mean_reach) - sd / mean)
    return Estimate(value=sd / mean, lower=max(sd / mean - below, 0), upper=sd / mean + above, denominator=results)
