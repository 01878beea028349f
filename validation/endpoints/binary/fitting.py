"""Thresholds by the method and the limits that a protocol states."""

from collections.abc import Iterator
from typing import Self

import pandas as pd
from pydantic import model_validator

from validation.endpoints.binary.biomarker import BinaryBiomarker
from validation.endpoints.binary.performance import Sample
from validation.endpoints.endpoint import OwnRule
from validation.findings import Finding, finding
from validation.protocol.fields import Share
from validation.protocol.text import place_of
from validation.protocol.thresholds import ThresholdMethod
from validation.record.devices import OperatingPoint
from validation.stats.estimate import Bools, Floats
from validation.stats.thresholds import Fit, Targets, fit_empirical, fit_guaranteed

FIT_LIMITS = ("min_ppv", "min_npv", "max_false_negative_rate", "max_false_positive_rate")


class FittedBiomarker(BinaryBiomarker):
    target_accuracy: Share | None = None
    """Overrides `thresholds.target_accuracy` for this biomarker."""
    min_ppv: Share | None = None
    """A further limit on the fit."""
    min_npv: Share | None = None
    """A further limit on the fit."""
    max_false_negative_rate: Share | None = None
    """A further limit on the fit."""
    max_false_positive_rate: Share | None = None
    """A further limit on the fit."""

    @model_validator(mode="after")
    def _limits_fit_its_calls(self) -> Self:
        if self.negative_only and (self.min_ppv, self.max_false_positive_rate) != (None, None):
            raise ValueError("a negative-only biomarker takes no min_ppv or max_false_positive_rate")
        return self

    def rule_problems(self, name: str, rule: OwnRule) -> Iterator[str]:
        if rule.negative_only and not self.negative_only:
            yield f"{place_of(name)}the bundle never calls {name} positive. Add `calls: negative-only`."

    def fit(self, name: str, method: ThresholdMethod, cases: pd.DataFrame) -> OperatingPoint:
        sample = Sample.of(cases)
        fit = fit_thresholds(sample.positive, sample.scores, self, method)
        return OperatingPoint(
            biomarker=name, **dict(fit.thresholds), qualified=fit.qualified, best_accuracy=fit.best_accuracy
        )

    def about_fit(self, method: ThresholdMethod, point: OperatingPoint) -> Iterator[Finding]:
        name, target = point.biomarker, float(targets_of(self, method).accuracy)
        if not point.qualified and point.best_accuracy is None:
            yield finding("nothing-to-fit", biomarker=name, target=target)
        elif not point.qualified:
            # Rounded down, so that an accuracy just short of the target is not shown as equal to it.
            reach = int((point.best_accuracy or 0) * 1000) / 1000
            yield finding("no-thresholds-qualify", biomarker=name, target=target, reach=reach)
        yield finding("guarantee-is-local") if method.confidence else finding("empirical-thresholds")


def targets_of(biomarker: FittedBiomarker, method: ThresholdMethod) -> Targets:
    own = biomarker.model_dump(include={*FIT_LIMITS, "target_accuracy"}, exclude_none=True)
    accuracy = own.pop("target_accuracy", method.target_accuracy)
    return Targets(accuracy=accuracy, negative_only=biomarker.negative_only, **own)


def fit_thresholds(positive: Bools, scores: Floats, biomarker: FittedBiomarker, method: ThresholdMethod) -> Fit:
    targets = targets_of(biomarker, method)
    if method.confidence:
        return fit_guaranteed(positive, scores, targets, method.confidence)
    return fit_empirical(positive, scores, targets)
