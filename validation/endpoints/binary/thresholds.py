"""A binary biomarker in a run that only fits."""

from collections.abc import Iterator

import pandas as pd

from device.decision import Thresholds
from validation.analysis.flow import Flow
from validation.endpoints.binary.curves import histogram
from validation.endpoints.binary.fitting import FittedBiomarker
from validation.endpoints.binary.misreading import misread
from validation.endpoints.binary.performance import Performance, Sample
from validation.endpoints.binary.results import ScoreHistogram
from validation.endpoints.thresholds import Fittable, Fitted
from validation.findings import Finding, finding
from validation.protocol.thresholds import ThresholdMethod
from validation.record.devices import OperatingPoint
from validation.stats.estimate import Intervals


class BinaryFit(Fitted, Performance):
    thresholds: Thresholds
    histogram: ScoreHistogram | None


class FittableBinary(FittedBiomarker, Fittable):
    def analyse(self, cases: pd.DataFrame, point: OperatingPoint, flow: Flow, intervals: Intervals) -> BinaryFit:
        sample = Sample.of(cases)
        performance = sample.performance(intervals, self.negative_only)
        return BinaryFit(**dict(performance), flow=flow, thresholds=point.thresholds, histogram=histogram(sample))

    def findings(self, method: ThresholdMethod, cases: pd.DataFrame, point: OperatingPoint) -> Iterator[Finding]:
        yield from misread(point.biomarker, "threshold", cases)
        yield from self.about_fit(method, point)
        wanted = ["negative"] if self.negative_only else ["negative", "positive"]
        for call in wanted if point.qualified else ():
            if getattr(point, call) is None:
                yield finding("no-threshold-for-call", biomarker=point.biomarker, call=call)


BIOMARKER = FittableBinary
