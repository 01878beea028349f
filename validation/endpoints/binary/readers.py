"""A binary biomarker in a reader study."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import ClassVar, Literal

from pydantic.json_schema import SkipJsonSchema

from device.decision import Thresholds
from validation.analysis.findings import uncovered
from validation.analysis.flow import ByClass
from validation.endpoints.binary.biomarker import MEASURES, BinaryBiomarker
from validation.endpoints.binary.sizes import missing_classes
from validation.endpoints.readers import COEFFICIENT, Readable, Reads
from validation.findings import Finding
from validation.protocol.criteria import Measure, MetricChoice, Qualifiers
from validation.stats.estimate import Floats
from validation.stats.readers.agreement import specific_agreement
from validation.stats.readers.jackknife import ByReader, Patients
from validation.stats.readers.metrics import (
    reader_binary_metric,
)

_OF_ONE_CALL = {"positive_agreement": 1, "negative_agreement": 0}
_OF_BOTH_CLASSES = ("auc", "balanced_accuracy", "kappa")
_WANTED = {
    "reads_of_positives": ("sensitivity", "false_negative_rate", *_OF_BOTH_CLASSES),
    "reads_of_negatives": ("specificity", "false_positive_rate", *_OF_BOTH_CLASSES),
}


class ReadBinary(Readable, BinaryBiomarker):
    type: Literal["binary"] = "binary"
    """Positive or negative. This is the type of a biomarker that names none."""
    thresholds: Thresholds | None = None
    """They turn the readers' scores into calls. Without them or `reads.calls`, only AUC can be studied."""
    device_thresholds: Thresholds | None = None
    """They turn the device's scores into calls. A bundle has its own, which these override."""
    calls: SkipJsonSchema[Literal["both"]] = "both"

    headline: ClassVar[tuple[str, ...]] = ("sensitivity", "specificity", "balanced_accuracy", "accuracy", "auc")
    pairwise: ClassVar[tuple[str, ...]] = ("accuracy", "kappa", "sensitivity", "specificity")
    by_chance: ClassVar[Mapping[str, float]] = {"balanced_accuracy": 0.5, "auc": 0.5}
    watched: ClassVar[Mapping[str, Collection[str]]] = {
        "sensitivity": ("sensitivity", "false_negative_rate", "npv"),
        "specificity": ("specificity", "false_positive_rate", "ppv"),
    }

    @property
    def stated_thresholds(self) -> Thresholds | None:
        return self.thresholds

    @property
    def thresholds_of_device(self) -> Thresholds | None:
        return self.device_thresholds

    @property
    def reader_measures(self) -> Mapping[str, Measure]:
        return {**MEASURES, "balanced_accuracy": Measure(), "kappa": COEFFICIENT}

    def reader_metric(
        self, metric: str, qualifiers: Qualifiers, reference: Floats, reads: Reads, patients: Patients
    ) -> ByReader:
        return reader_binary_metric(metric, reference, reads.values, reads.scores, reads.made, patients)

    @property
    def group_measures(self) -> Mapping[str, Measure]:
        return {**super().group_measures, **dict.fromkeys(_OF_ONE_CALL, Measure())}

    def group_metric(self, metric: str, values: Floats, patients: Patients) -> ByReader:
        if metric in _OF_ONE_CALL:
            return specific_agreement(values, 2, _OF_ONE_CALL[metric], patients)
        return super().group_metric(metric, values, patients)

    def foresee(
        self, name: str, criteria: Sequence[MetricChoice], cases: ByClass, reference: Floats
    ) -> Iterator[Finding]:
        yield from missing_classes(name, cases)
        yield from uncovered(name, (criterion.metric for criterion in criteria), _WANTED)


BIOMARKER = ReadBinary
