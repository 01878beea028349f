"""Scores for cases: from a table, or from a bundle and slides."""

from collections.abc import Collection, Iterable

from validation.cohort.inputs import Inputs
from validation.protocol.device import Device
from validation.scoring.from_table import TableSource
from validation.scoring.source import Source


def open_source(device: Device, biomarkers: Collection[str], inputs: Inputs, columns: Iterable[str] = ()) -> Source:
    """Read a device's table. `columns` are further ones to keep, as `column:NAME` of `specimens.frame`."""
    if device.scores:
        return TableSource.open(device, biomarkers, inputs, columns)
    from validation.scoring.from_bundle import BundleSource

    return BundleSource.open(device, biomarkers, inputs, columns)
