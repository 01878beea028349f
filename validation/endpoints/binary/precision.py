"""A binary biomarker in a precision study."""

import math
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from device.decision import Call, Thresholds
from validation.endpoints.binary.biomarker import Binary
from validation.endpoints.precision import ALL, PrecisionTerms, Repeatability, Repeated
from validation.findings import Finding, finding
from validation.protocol.criteria import Measure
from validation.stats.agreement import Pairs, agreement
from validation.stats.estimate import Estimate

NEAR = 2
"""A case within so many standard deviations of a threshold is one whose call could change."""


class RepeatedBinary(Binary, Repeated):
    thresholds: Thresholds | None = None
    """For a score table. A bundle is studied with its own."""

    @property
    def stated_thresholds(self) -> Thresholds | None:
        return self.thresholds

    @property
    def measures(self) -> Mapping[str, Measure]:
        return {
            "agreement": Measure(),
            "positive_agreement": Measure(),
            "negative_agreement": Measure(),
            "opposite_call_rate": Measure("lower"),
            "score_sd": Measure("lower", (0, math.inf), "decimal", of_scores=True),
        }

    def agreement(self, terms: PrecisionTerms, pairs: Pairs, scans: pd.DataFrame) -> dict[str, Estimate]:
        found = agreement(pairs, scans["score"].to_numpy(float), scans["call"].to_numpy(str), terms.intervals)
        return {str(metric): estimate for metric, estimate in found.items()}

    def findings(self, terms: PrecisionTerms, results: Repeatability) -> Iterator[Finding]:
        if not results.calls.keys() & {Call.POSITIVE, Call.NEGATIVE}:
            yield finding("no-definite-scan", biomarker=terms.name)
        if len(results.calls) == 1:
            yield finding("same-call-every-scan", biomarker=terms.name)
        sd = results.across[ALL].metrics["score_sd"].value
        edges = [edge for _, edge in results.thresholds if edge is not None]
        means = np.array([case.mean for case in results.cases if case.mean is not None])
        if sd and not (abs(np.subtract.outer(means, edges)) <= NEAR * sd).any():
            yield finding("no-case-near-threshold", biomarker=terms.name, deviations=NEAR)
        yield finding("agreement-depends-on-cases")


BIOMARKER = RepeatedBinary
