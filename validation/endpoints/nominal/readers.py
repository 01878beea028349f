"""A biomarker with levels in a reader study."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, Literal

import numpy as np

from validation.analysis.flow import ByClass
from validation.endpoints.nominal.biomarker import LevelledBiomarker, Nominal
from validation.endpoints.nominal.findings import about_design
from validation.endpoints.readers import Readable, Reads
from validation.findings import Finding
from validation.protocol.criteria import Measure, MetricChoice, Qualifiers
from validation.stats.estimate import Floats
from validation.stats.levels import KAPPAS, OF_THE_STEPS
from validation.stats.readers.jackknife import ByReader, Patients
from validation.stats.readers.metrics import (
    reader_balanced_accuracies,
    reader_binary_metric,
    reader_kappas,
    reader_rates,
)


class ReadLevels(Readable, LevelledBiomarker):
    headline: ClassVar[tuple[str, ...]] = ("accuracy", "balanced_accuracy", "kappa")
    pairwise: ClassVar[tuple[str, ...]] = ("accuracy", "kappa")
    by_chance: ClassVar[Mapping[str, float]] = {"kappa": 0}

    @property
    def reader_measures(self) -> Mapping[str, Measure]:
        """A reader gives a level, and no probabilities to rank the cases by."""
        return {metric: measure for metric, measure in super(Readable, self).measures.items() if not measure.of_scores}

    def reader_metric(
        self, metric: str, qualifiers: Qualifiers, reference: Floats, reads: Reads, patients: Patients
    ) -> ByReader:
        levels, steps = len(self.levels), reads.values - reference
        if level := qualifiers.level or qualifiers.from_level:
            positive = np.append(self.chosen("level" if qualifiers.level else "from_level", level), np.nan)
            true, calls = (positive[np.nan_to_num(each, nan=levels).astype(int)] for each in (reference, reads.values))
            return reader_binary_metric(metric, true, calls, reads.scores, reads.made, patients)
        if metric in KAPPAS:
            return reader_kappas(reference, reads.values, KAPPAS[metric].costs(levels), patients)
        if metric == "trr":
            return reader_rates(np.isfinite(reads.values), reads.made, patients)
        if metric == "balanced_accuracy":
            return reader_balanced_accuracies(reference, reads.values, levels, patients)
        return reader_rates(OF_THE_STEPS[metric](np.nan_to_num(steps).astype(int)), np.isfinite(steps), patients)

    def foresee(
        self, name: str, criteria: Sequence[MetricChoice], cases: ByClass, reference: Floats
    ) -> Iterator[Finding]:
        return about_design(name, cases, criteria)


class ReadNominal(ReadLevels, Nominal):
    type: Literal["nominal"]
    """One of several levels that have no order, such as tumour types."""


BIOMARKER = ReadNominal
