"""The ready-made clinical protocol is that of the default endpoint."""

from pathlib import Path

from validation import endpoints


def write_samples(folder: Path) -> None:
    endpoints.write_samples(endpoints.DEFAULT, folder)
