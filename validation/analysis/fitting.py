"""Thresholds by the method and the limits that a protocol states."""

from validation.stats.estimate import Bools, Floats
from validation.stats.thresholds import Fit, Targets, fit_empirical, fit_guaranteed
from validation.studies.clinical.protocol import FIT_LIMITS, FittedBiomarker, ThresholdMethod


def targets_of(biomarker: FittedBiomarker, method: ThresholdMethod) -> Targets:
    own = biomarker.model_dump(include={*FIT_LIMITS, "target_accuracy"}, exclude_none=True)
    accuracy = own.pop("target_accuracy", method.target_accuracy)
    return Targets(accuracy=accuracy, negative_only=biomarker.negative_only, **own)


def fit_thresholds(positive: Bools, scores: Floats, biomarker: FittedBiomarker, method: ThresholdMethod) -> Fit:
    targets = targets_of(biomarker, method)
    if method.confidence:
        return fit_guaranteed(positive, scores, targets, method.confidence)
    return fit_empirical(positive, scores, targets)
