"""What a study of steadiness needs of a model."""

from collections.abc import Collection

from device.decision import Thresholds
from device.errors import InputError
from validation.scoring.source import Source
from validation.wording import listed


def require_thresholds(source: Source, biomarkers: Collection[str]) -> None:
    """A bundle that calls nobody would agree with itself under any condition."""
    if source.device.bundle and (silent := [name for name in biomarkers if source.thresholds(name) == Thresholds()]):
        raise InputError(
            f"{source.device.bundle} has no thresholds for {listed(silent)}, so it makes no calls.",
            "Study the bundle that a clinical study leaves in its record.",
        )
