"""A continuous biomarker in a reader study."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np

from validation.analysis.flow import ByClass
from validation.endpoints.continuous.biomarker import AT_A_CUT_OFF, ContinuousBiomarker
from validation.endpoints.continuous.findings import about_references
from validation.endpoints.readers import Readable, Reads
from validation.findings import Finding
from validation.protocol.criteria import Measure, MetricChoice, Qualifiers
from validation.stats.estimate import Floats
from validation.stats.measurements import Measurements
from validation.stats.readers.jackknife import DISTANCE, UNBOUNDED, ByReader, Patients
from validation.stats.readers.metrics import (
    reader_averages,
    reader_binary_metric,
    reader_concordances,
    reader_iccs,
    reader_rates,
)


class ReadContinuous(Readable, ContinuousBiomarker):
    type: Literal["continuous"]
    """A measured quantity."""

    headline: ClassVar[tuple[str, ...]] = ("mean_absolute_error", "bias", "icc")
    pairwise: ClassVar[tuple[str, ...]] = ("mean_absolute_error", "icc", "concordance", "within")
    by_chance: ClassVar[Mapping[str, float]] = {"icc": 0}

    @property
    def reader_measures(self) -> Mapping[str, Measure]:
        every = super(Readable, self).measures
        kept = {metric: every[metric] for metric in ("trr", *self.pairwise, *AT_A_CUT_OFF)}
        return kept | {"bias": replace(every["bias"], takes=())}

    def reader_metric(
        self, metric: str, qualifiers: Qualifiers, reference: Floats, reads: Reads, patients: Patients
    ) -> ByReader:
        errors = reads.values - reference
        if qualifiers.at is not None:
            positive, calls = (np.heaviside(values - qualifiers.at, 1) for values in (reference, reads.values))
            return reader_binary_metric(metric, positive, calls, reads.values, reads.made, patients)
        if qualifiers.tolerance is not None:
            within = Measurements(reference, reads.values).are_within(qualifiers.tolerance)
            return reader_rates(within, np.isfinite(errors), patients)
        match metric:
            case "trr":
                return reader_rates(np.isfinite(reads.values), reads.made, patients)
            case "bias":
                return reader_averages(errors, UNBOUNDED, patients)
            case "mean_absolute_error":
                return reader_averages(np.abs(errors), DISTANCE, patients)
            case "icc":
                return reader_iccs(reference, reads.values, patients)
            case _:
                return reader_concordances(reference, reads.values, patients)

    def foresee(
        self, name: str, criteria: Sequence[MetricChoice], cases: ByClass, reference: Floats
    ) -> Iterator[Finding]:
        return about_references(name, self, reference, criteria)


BIOMARKER = ReadContinuous
