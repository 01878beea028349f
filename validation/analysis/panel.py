"""What a panel decides, and how well its members agree. Reads are numbers, members by cases, with NaN for none."""

import numpy as np

from device.schema import Frozen
from validation.protocol.panel import Panel
from validation.stats.estimate import Floats
from validation.stats.readers.agreement import between_reader_icc, fleiss_kappa, pairwise_agreement, unanimous
from validation.stats.readers.jackknife import ByReader, Patients


class PanelAgreement(Frozen):
    """Over the cases that the rules include, also those that the panel could not decide."""

    cases: int
    """With at least two reads."""
    unanimous: int
    adjudicated: int
    undecided: int
    pairwise_agreement: float | None = None
    fleiss_kappa: float | None = None
    icc: float | None = None


def consensus(panel: Panel, reads: Floats, classes: int) -> Floats:
    """NaN where the members leave it open. `classes` is 0 for a measurement, whose median may lie between two reads."""
    made, cases = np.isfinite(reads).sum(axis=0), np.arange(reads.shape[1])
    ordered = np.sort(reads, axis=0)
    low, high = ordered[np.maximum(made - 1, 0) // 2, cases], ordered[made // 2, cases]
    # A majority covers the middle of the ordered reads, whatever the order of the classes.
    decided = 2 * (reads == low).sum(axis=0) > made if panel.by == "majority" else (low == high) | (not classes)
    return np.where(decided & (made > 1), (low + high) / 2, np.nan)


def panel_agreement(panel: Panel, reads: Floats, reference: Floats, classes: int) -> PanelAgreement:
    def value(results: ByReader) -> float | None:
        return None if np.isnan(results.values).all() else float(np.nanmean(results.values))

    alike, cases = unanimous(reads)
    patients = Patients.named(np.arange(reads.shape[1]))
    return PanelAgreement(
        cases=cases,
        unanimous=alike,
        adjudicated=int((np.isnan(consensus(panel, reads, classes)) & np.isfinite(reference)).sum()),
        undecided=int(np.isnan(reference).sum()),
        pairwise_agreement=value(pairwise_agreement(reads, classes, patients)) if classes else None,
        fleiss_kappa=value(fleiss_kappa(reads, classes, patients)) if classes else None,
        icc=None if classes else value(between_reader_icc(reads, patients)),
    )
