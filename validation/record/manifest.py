"""`manifest.json`, whose SHA-256 is the record hash."""

from datetime import datetime
from typing import Literal

from device.schema import Frozen


class Manifest(Frozen):
    format: Literal[1] = 1
    created: datetime
    versions: dict[str, str]
    """Of greyzone, Python and the libraries that the numbers depend on."""
    inputs: dict[str, str]
    """The SHA-256 of every input, by its path from the protocol. For a bundle, its digest."""
    files: dict[str, str]
    """The SHA-256 of the protocol as run, the results, the tables and the pictures."""
