"""Synthetic slides for the ready-made protocol, and a model that was trained on other ones."""

from pathlib import Path
from tempfile import TemporaryDirectory

from device.bundle import open_bundle
from device.decision import Thresholds
from device.extras import require_extra
from validation.record.workspace import BUNDLE


def write_samples(folder: Path) -> None:
    require_extra("slides", "A robustness study")
    from validation.studies.explanation import samples  # brings in torch

    samples.write_samples(folder)
    with TemporaryDirectory(dir=folder) as scratch:
        trained = open_bundle((folder / BUNDLE).rename(Path(scratch, BUNDLE)))
        trained.derive(folder / BUNDLE, thresholds={"ER": Thresholds(negative=0.3, positive=0.7)})
