"""The numbers behind the figures."""

import numpy as np

from device.decision import Thresholds
from validation.endpoints.binary.performance import Sample
from validation.endpoints.binary.results import ScoreHistogram, TradeOff
from validation.stats.metrics import count
from validation.stats.thresholds import Targets, trade_off

BINS = 30
ACCURACIES = [percent / 100 for percent in range(70, 101, 2)]


def histogram(sample: Sample) -> ScoreHistogram | None:
    scored = sample[np.isfinite(sample.scores)]
    if not len(scored.scores):
        return None
    low, high = scored.scores.min(), scored.scores.max()
    low, high = (0.0, 1.0) if 0 <= low <= high <= 1 else (low, high)
    steps = np.linspace(0, 1, BINS + 1)
    edges = np.sort(low * (1 - steps) + high * steps)
    positive, negative = (
        np.histogram(scored.scores[rows], edges)[0].tolist() for rows in (scored.positive, ~scored.positive)
    )
    return ScoreHistogram(edges=edges.tolist(), positive=positive, negative=negative)


def trade_offs(threshold_set: Sample, test: Sample, targets: Targets) -> list[TradeOff]:
    """Each pair appears once, under the highest target that gives it."""
    accuracies = sorted({*ACCURACIES, float(targets.accuracy)})
    fits = trade_off(threshold_set.positive, threshold_set.scores, targets, accuracies)
    best = {fit.thresholds: target for target, fit in zip(accuracies, fits, strict=True) if fit.qualified}
    return [
        TradeOff(target=target, fitted=point, tested=_point(test, thresholds))
        for thresholds, target in best.items()
        if (point := _point(threshold_set, thresholds))
    ]


def _point(sample: Sample, thresholds: Thresholds) -> tuple[float, float] | None:
    counts = count(sample.positive, thresholds.calls(sample.scores))
    return (counts.definite / counts.total, (counts.tp + counts.tn) / counts.definite) if counts.definite else None
