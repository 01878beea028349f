"""What the sizes of the sets allow, whatever the device does."""

from collections.abc import Iterator

import numpy as np

from validation.analysis.criteria import judge
from validation.analysis.findings import beyond_reach
from validation.analysis.flow import ByClass, Flow
from validation.endpoints.binary.kappa import kappa_out_of_reach
from validation.endpoints.binary.performance import Sample, as_metric
from validation.endpoints.binary.results import SizeCheck
from validation.endpoints.clinical import ClinicalTerms
from validation.findings import Finding, finding
from validation.protocol.thresholds import SampleSize
from validation.stats.metrics import Counts, Metric, fraction
from validation.stats.power import perfect_auc_bound, prevalence_sample_size

FEWEST_OF_A_CLASS = 5
_COUNTED = {
    **dict.fromkeys(["ppv", "sensitivity", "false_negative_rate"], "positives"),
    **dict.fromkeys(["npv", "specificity", "false_positive_rate"], "negatives"),
}


def check_sizes(flow: Flow, wanted: SampleSize | None) -> Iterator[SizeCheck]:
    if not wanted:
        return
    for of, cases in {"cohort": flow.cohort, "test set": flow.sets["test"]}.items():
        needed = prevalence_sample_size(cases["positive"], cases["negative"], wanted.margin, wanted.confidence)
        yield SizeCheck(of=of, cases=cases, needed=needed, passed=needed is not None and cases.total >= needed)


def missing_classes(name: str, test: ByClass) -> Iterator[Finding]:
    """On one class alone a constant answer is perfect, so this fails a study against reference labels."""
    for label, cases in test.sizes.items():
        if not cases:
            yield finding("class-missing", biomarker=name, label=label)
        elif cases < FEWEST_OF_A_CLASS:
            yield finding("class-too-small", biomarker=name, label=label, cases=cases, fewest=FEWEST_OF_A_CLASS)


def about_sizes(terms: ClinicalTerms, flow: Flow, powered: bool) -> Iterator[Finding]:
    yield from missing_classes(terms.name, flow.sets["test"])
    if terms.fitting and terms.fitting.fits and "threshold" not in flow.sets:
        yield finding("threshold-set-empty", biomarker=terms.name)
    for check in check_sizes(flow, terms.sample_size):
        if check.needed and not check.passed:
            figures = {"of": check.of, "cases": check.cases.total, "needed": check.needed}
            yield finding("sample-too-small", biomarker=terms.name, **figures)
    if not (terms.sample_size or powered):
        yield finding("sample-size-unchecked")
    elif terms.sample_size and terms.sample_size.confidence < 0.95:
        yield finding("sample-size-low-confidence", confidence=terms.sample_size.confidence)


def out_of_reach(terms: ClinicalTerms, test: ByClass, negative_only: bool) -> Iterator[Finding]:
    """The criteria that even a perfect device could not meet."""
    for criterion in terms.criteria:
        if criterion.metric == "kappa":
            yield from kappa_out_of_reach(criterion, test, terms.intervals)
        elif criterion.metric != "auc":
            cases, of = _denominator(as_metric(criterion.metric), test, negative_only)
            yield from beyond_reach(criterion, cases, terms.intervals, of)
        elif criterion.judge == "bound" and (
            perfect_auc_bound(test["positive"], test["negative"], terms.intervals.confidence) < criterion.limit
        ):
            yield finding("too-few-for-auc", criterion=criterion.id, **test.sizes)


def _denominator(metric: Metric, test: ByClass, negative_only: bool) -> tuple[int, str]:
    """How many cases a device without errors would be judged on, and what they are."""
    # A negative-only device that never errs declines every positive; only its TRR gains from calling them.
    declined = test["positive"] if negative_only else 0
    perfect = Counts(tp=test["positive"] - declined, fp=0, fn=0, tn=test["negative"], indeterminate_positive=declined)
    of = _COUNTED.get(metric, "negatives" if negative_only and metric == "accuracy" else "cases")
    return fraction(perfect, metric)[1], of


def met_by_a_constant(terms: ClinicalTerms, test: ByClass, negative_only: bool) -> Iterator[Finding]:
    positive, waiting = np.arange(test.total) < test["positive"], list(terms.criteria)
    commoner_first = sorted(test.sizes, key=lambda label: -test[label])
    for answer in ["negative", "indeterminate"] if negative_only else commoner_first:
        constant = Sample(positive, np.zeros(test.total), np.full(test.total, answer))
        met = [each for each in waiting if judge(each, constant.estimate(each.metric, terms.intervals)).passed]
        if met:
            yield finding("met-by-constant", criteria=[each.id for each in met], biomarker=terms.name, answer=answer)
            waiting = [each for each in waiting if each not in met]
