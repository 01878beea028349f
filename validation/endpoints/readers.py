"""What a reader study asks of an endpoint. A reference or a read is a number: `Labelled.as_numbers` makes it one."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from device.decision import Thresholds
from validation.analysis.flow import ByClass
from validation.cohort.reference import Reference
from validation.cohort.sheet import Sheet
from validation.endpoints.endpoint import Labelled
from validation.findings import Finding
from validation.protocol.criteria import Measure, MetricChoice, Qualifiers
from validation.stats.estimate import Bools, Floats
from validation.stats.readers.agreement import between_reader_icc, fleiss_kappa, pairwise_agreement
from validation.stats.readers.jackknife import ByReader, Patients

NO_REFERENCE = "none"
"""In `cases.csv`, the reference of every case in a study that has none."""
COEFFICIENT = Measure(range=(-1, 1), form="decimal")
READING_TIME = Measure("lower", (0, np.inf), "quantity", "seconds")


@dataclass(frozen=True)
class Reads:
    """What each reader (row) said of each case (column) in one arm."""

    made: Bools
    values: Floats
    """NaN where no read was made, and where the reader could not decide."""
    scores: Floats
    """A rating, where the readers gave one."""
    seconds: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        return cls(np.isfinite(values), values, values, np.full(values.shape, np.nan))

    def only(self, kept: Bools) -> Self:
        """As if the other reads had not been made."""
        numbers = (np.where(kept, each, np.nan) for each in (self.values, self.scores, self.seconds))
        return type(self)(self.made & kept, *numbers)

    def among(self, readers: Bools, cases: Bools) -> Self:
        cells = np.ix_(readers, cases)
        return type(self)(self.made[cells], self.values[cells], self.scores[cells], self.seconds[cells])


class Readable(Labelled):
    """A biomarker that people read. Without a reference, only their agreement can be studied."""

    needs_reference: ClassVar[bool] = False
    headline: ClassVar[tuple[str, ...]]
    """The metrics against the reference that every report shows, the chief one first."""
    pairwise: ClassVar[tuple[str, ...]]
    """Those that also make sense with one reader as the reference of another, the chief one first."""
    by_chance: ClassVar[Mapping[str, float]]
    """What readers who guess would get on some of the headline metrics."""
    watched: ClassVar[Mapping[str, Collection[str]]] = {}
    """Headline rates that must not fall far unseen, each with the metrics whose criteria would see it."""

    @property
    @abstractmethod
    def reader_measures(self) -> Mapping[str, Measure]:
        """The metrics of one reader against the reference."""

    @abstractmethod
    def reader_metric(
        self, metric: str, qualifiers: Qualifiers, reference: Floats, reads: Reads, patients: Patients
    ) -> ByReader:
        """Where the reference is NaN, no read counts."""

    @property
    def group_measures(self) -> Mapping[str, Measure]:
        """The metrics of the readers' agreement with each other."""
        of_classes = {"pairwise_agreement": Measure(), "fleiss_kappa": COEFFICIENT} if self.classes else {}
        return of_classes | ({"between_reader_icc": COEFFICIENT} if self.ordered else {})

    def group_metric(self, metric: str, values: Floats, patients: Patients) -> ByReader:
        if metric == "between_reader_icc":
            return between_reader_icc(values, patients)
        return (fleiss_kappa if metric == "fleiss_kappa" else pairwise_agreement)(values, len(self.classes), patients)

    @property
    def measures(self) -> Mapping[str, Measure]:
        return {**self.reader_measures, **self.group_measures, "reading_time": READING_TIME}

    @property
    def thresholds_of_device(self) -> Thresholds | None:
        """For a device that gives scores. `stated_thresholds` are those of the readers' ratings."""
        return None

    def distance(self, one: Floats, other: Floats) -> Floats:
        """How far two reads lie apart: 0 where they are the same, and NaN where either is not there."""
        apart = np.abs(one - other).round(12)  # so that 0.1 and 0.3 are equally far from 0.2
        return apart if self.ordered else np.sign(apart)

    def foresee(
        self, name: str, criteria: Sequence[MetricChoice], cases: ByClass, reference: Floats
    ) -> Iterator[Finding]:
        """What follows from the references and the criteria alone."""
        yield from ()

    def read_reference(self, name: str, sheet: Sheet, whole: Sheet) -> Reference:
        if self.reference_columns:
            return super().read_reference(name, sheet, whole)
        return Reference({"reference": pd.Series(NO_REFERENCE, sheet.frame.index, object)}, {})

    def strata(self, cases: pd.DataFrame) -> "pd.Series[str]":
        if self.reference_columns:
            return super().strata(cases)  # type: ignore[safe-super]
        return pd.Series(pd.Categorical(["cases"] * len(cases), ["cases"]), cases.index)
