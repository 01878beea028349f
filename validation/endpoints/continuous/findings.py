"""What a continuous biomarker's references and results say about a study's evidence."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from validation.analysis.criteria import judge
from validation.analysis.findings import beyond_reach, uncovered
from validation.endpoints.clinical import ClinicalTerms
from validation.endpoints.continuous.readings import Readings, quantities_of
from validation.endpoints.continuous.results import ContinuousResults
from validation.endpoints.continuous.scale import MeasuringScale
from validation.findings import Finding, Stop, finding
from validation.protocol.criteria import MetricChoice
from validation.stats.estimate import Estimate, Floats, mean, normal_quantile
from validation.stats.measurements import FEWEST_CASES

NARROWEST = 0.1
"""The share of the claimed range that the references must cover."""
SIZES_OF_ERROR = [
    *("limits_of_agreement", "lower_limit_of_agreement", "upper_limit_of_agreement"),
    *("mean_absolute_error", "within", "icc", "concordance"),
]
_WANTED = {"trr": ["trr"], "size_of_errors": SIZES_OF_ERROR}


def about_references(
    name: str, scale: MeasuringScale, reference: Floats, criteria: Sequence[MetricChoice]
) -> Iterator[Finding]:
    yield from uncovered(name, (criterion.metric for criterion in criteria), _WANTED)
    if not len(reference):
        return
    low, high = np.quantile(reference, [0.025, 0.975], method="inverted_cdf")
    if low == high:
        yield finding("references-alike", biomarker=name, value=low)
    elif scale.range and high - low < NARROWEST * scale.span:
        yield finding("range-too-narrow", biomarker=name, low=low, high=high, start=scale.range[0], end=scale.range[1])
    for at in sorted({criterion.at for criterion in criteria if criterion.at is not None}):
        if not reference.min() < at <= reference.max():
            yield finding("cut-off-not-covered", biomarker=name, at=at, low=reference.min(), high=reference.max())


def out_of_reach(terms: ClinicalTerms, reference: Floats) -> Iterator[Finding]:
    """The criteria on a share that even a perfect device could not meet."""
    for criterion in terms.criteria:
        if not quantities_of(criterion) and criterion.metric != "auc":
            perfect = Readings(reference, reference).estimate(criterion, terms.intervals)
            of = "cases" if perfect.denominator == len(reference) else "on_that_side"
            yield from beyond_reach(criterion, perfect.denominator or 0, terms.intervals, of)


def met_by_a_constant(terms: ClinicalTerms, reference: Floats) -> Iterator[Finding]:
    """The mean answer always has no bias, so that is worth a word only where nothing else would stop it."""
    answer, met = _best_constant(terms, reference)
    if met and (_are_all(met, terms) or any(each.metric in SIZES_OF_ERROR for each in met)):
        yield finding("met-by-constant-value", biomarker=terms.name, criteria=[each.id for each in met], answer=answer)


def _are_all(met: Sequence[MetricChoice], terms: ClinicalTerms) -> bool:
    return len(met) == sum(criterion.metric != "trr" for criterion in terms.criteria)


def _best_constant(terms: ClinicalTerms, reference: Floats) -> tuple[float, list[MetricChoice]]:
    """Of a few answers that ignore the slide, the one that meets the most criteria, and those but for TRR."""

    def met_by(answer: float) -> list[MetricChoice]:
        readings = Readings(reference, np.full(len(reference), answer))
        criteria = (criterion for criterion in terms.criteria if criterion.metric != "trr")
        return [each for each in criteria if judge(each, readings.estimate(each, terms.intervals)).passed]

    if not len(reference):
        return 0, []
    answers = np.mean(reference), np.median(reference), reference.min(), reference.max()
    return max(((float(answer), met_by(float(answer))) for answer in answers), key=lambda found: len(found[1]))


def misread(name: str, set_name: str, readings: Readings, role: str = "device") -> Iterator[Finding]:
    """Signs that a wrong column was read as the results, or that they are in another unit. Nothing is repaired."""
    reference, results = readings.measured.reference, readings.measured.results
    if len(results) < FEWEST_CASES:
        return
    smaller, larger = sorted((reference, results), key=np.mean)
    if smaller.min() > -0.25 and smaller.max() < 1.25 and 30 * smaller.mean() < larger.mean() < 300 * smaller.mean():
        figures = {"reference": reference.mean(), "results": results.mean()}
        raise Stop(finding("percent-against-share", biomarker=name, role=role, **figures))
    if (results == reference).all() and len(np.unique(results)) >= 10:
        yield finding("results-equal-reference", biomarker=name, role=role, set=set_name)
    if _correlation_shown(readings) < 0:
        yield finding("results-reversed", biomarker=name, role=role, correlation=readings.measured.spearman().value)


def unrelated(name: str, readings: Readings, role: str = "device") -> Iterator[Finding]:
    if len(np.unique(readings.measured.reference)) > 1 and _correlation_shown(readings) <= 0:
        yield finding(
            "results-unrelated", biomarker=name, role=role, correlation=readings.measured.spearman().value or 0
        )


def _correlation_shown(readings: Readings) -> int:
    """1 or -1 where the ranks rise or fall together beyond chance, and else 0."""
    correlation, cases = readings.measured.spearman().value or 0, len(readings.measured.results)
    return int(np.sign(correlation)) if abs(correlation) * math.sqrt(cases) > normal_quantile(0.95) else 0


def no_better_than_a_constant(terms: ClinicalTerms, readings: Readings) -> Iterator[Finding]:
    """Lax criteria only weaken the pass of a good device. They fail one that has not shown that it is good."""
    measured = readings.measured
    if not len(measured.results):
        return
    answer = np.median(measured.reference)
    own, constant = np.abs(measured.differences), np.abs(answer - measured.reference)
    if (mean(constant - own, 0.95).lower or 0) <= 0 and _are_all(_best_constant(terms, readings.reference)[1], terms):
        figures = {"answer": answer, "own": own.mean(), "constant": constant.mean()}
        yield finding("no-better-than-constant", biomarker=terms.name, **figures)


def limitations(name: str, results: ContinuousResults) -> Iterator[Finding]:
    metrics, bands = results.metrics, results.bands
    slope = metrics["slope"]
    if slope.lower is not None and slope.upper is not None and (slope.lower > 1.1 or slope.upper < 0.9):
        yield finding("bias-depends-on-level", biomarker=name, slope=slope.value)
    if len(bands) > 1:
        low, high = (band.metrics["sd_of_differences"] for band in (bands[0], bands[-1]))
        if low.upper and high.lower and high.lower > low.upper:
            yield finding("errors-grow-with-level", biomarker=name, low=low.value, high=high.value)
    if (results.within_limits.upper or 1) < 0.95:
        yield finding("limits-hold-fewer", biomarker=name, share=results.within_limits.value)
    within, pooled = (results.pearson_within_sites or Estimate()).value, metrics["pearson"].value
    if within is not None and pooled and within < pooled - 0.1:
        yield finding("level-from-the-lab", biomarker=name, within=within, pooled=pooled)
    groups = [(f"{factor} {group.name}", group) for factor, groups in results.subgroups.items() for group in groups]
    if differing := [label for label, group in groups if min(group.p_values.values(), default=1) < 0.05]:
        yield finding("errors-differ-by-group", biomarker=name, groups=differing)
