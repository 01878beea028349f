"""Where a study works while its record is being made."""

from dataclasses import dataclass
from pathlib import Path

from device.files import safe_name

BUNDLE = "bundle"
"""The folder of a record that holds the bundle that its run made, if it made one."""


@dataclass(frozen=True)
class Workspace:
    folder: Path
    """Becomes the record. Its name changes when it does, so tables refer to files relative to it."""
    scheduler: str | None = None
    """The Dask scheduler to spread work over."""

    def picture(self, name: str) -> tuple[Path, str]:
        """Where to save a picture, and how a table refers to it."""
        relative = f"pictures/{safe_name(name)}"
        (self.folder / "pictures").mkdir(exist_ok=True)
        return self.folder / relative, relative
