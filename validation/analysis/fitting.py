"""Thresholds by the method and the limits that a protocol states."""

from validation.protocol.clinical import FIT_LIMITS, ThresholdMethod
from validation.protocol.clinical import ClinicalBiomarker as FittedBiomarker
from validation.stats.thresholds import Targets, fit_empirical, fit_guaranteed


def targets_of(biomarker: FittedBiomarker, method: ThresholdMethod) -> Targets:
    own = biomarker.model_dump(include={*FIT_LIMITS, "target_accuracy"}, exclude_none=True)
    accuracy = own.pop("target_accuracy", method.target_accuracy)
    return Targets(accuracy=accuracy, negative_only=biomarker.negative_only, **own)


def fitted(name: str, biomarker: FittedBiomarker, method: ThresholdMethod, threshold_set: pd.DataFrame) -> Chosen:
    """`threshold_set` holds this biomarker's cases, with `reference` and a numeric `score`."""
    positive, scores = (threshold_set["reference"] == "positive").to_numpy(), threshold_set["score"].to_numpy(float)
    if method.confidence:
        fit = fit_guaranteed(positive, scores, targets_of(biomarker, method), method.confidence)
    else:
        fit = fit_empirical(positive, scores, targets_of(biomarker, method))
    return Chosen(biomarker=name, **dict(fit.thresholds), qualified=fit.qualified, best_accuracy=fit.best_accuracy)
