"""Thresholds from the protocol, the bundle or the threshold set. Nothing here is handed a test case."""

import pandas as pd

from device.decision import Thresholds
from device.schema import Frozen
from validation.analysis.fitting import fit_thresholds
from validation.scoring.source import Source
from validation.studies.clinical.protocol import ClinicalProtocol


class Chosen(Frozen):
    """A row of `thresholds.csv`."""

    biomarker: str
    negative: float | None = None
    positive: float | None = None
    qualified: bool = True
    """False if no pair met the targets, and so nobody is called."""
    best_accuracy: float | None = None
    """The highest accuracy that was within reach of a fit."""

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(negative=self.negative, positive=self.positive)


def stated(protocol: ClinicalProtocol, name: str, source: Source) -> Chosen:
    biomarker = protocol.biomarkers[name]
    edges = biomarker.thresholds or source.thresholds(name)
    return Chosen(biomarker=name, negative=edges.negative, positive=None if biomarker.negative_only else edges.positive)


def fitted(protocol: ClinicalProtocol, name: str, threshold_set: pd.DataFrame) -> Chosen:
    cases = threshold_set[threshold_set["biomarker"] == name]
    positive, scores = (cases["reference"] == "positive").to_numpy(), cases["score"].to_numpy(float)
    fit = fit_thresholds(positive, scores, protocol.biomarkers[name], protocol.thresholds)
    return Chosen(biomarker=name, **dict(fit.thresholds), qualified=fit.qualified, best_accuracy=fit.best_accuracy)
