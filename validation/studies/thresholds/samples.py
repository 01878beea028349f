"""The ready-made protocol fits the default endpoint's sample."""

from pathlib import Path

from validation import endpoints


def write_samples(folder: Path) -> None:
    endpoints.write_samples(endpoints.DEFAULT, folder)
