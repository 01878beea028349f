"""Synthetic slides for the ready-made protocol, and a model that was trained on other ones."""

from pathlib import Path


def write_samples(folder: Path) -> None:
    from validation.studies.explanation import sample  # brings in torch

    sample.write_samples(folder)
