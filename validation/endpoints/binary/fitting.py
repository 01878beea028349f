"""Thresholds by the method and the limits that a protocol states."""

from typing import Self

from pydantic import model_validator

from validation.endpoints.binary.biomarker import BinaryBiomarker
from validation.protocol.fields import Share
from validation.protocol.thresholds import ThresholdMethod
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


def targets_of(biomarker: FittedBiomarker, method: ThresholdMethod) -> Targets:
    own = biomarker.model_dump(include={*FIT_LIMITS, "target_accuracy"}, exclude_none=True)
    accuracy = own.pop("target_accuracy", method.target_accuracy)
    return Targets(accuracy=accuracy, negative_only=biomarker.negative_only, **own)


def fit_thresholds(positive: Bools, scores: Floats, biomarker: FittedBiomarker, method: ThresholdMethod) -> Fit:
    targets = targets_of(biomarker, method)
    if method.confidence:
        return fit_guaranteed(positive, scores, targets, method.confidence)
    return fit_empirical(positive, scores, targets)
