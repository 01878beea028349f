"""One job's folder. All that names a patient or a slide, or gives a call, is here, so that removing it erases them.

The queue's database holds none of that: SQLite leaves copies of deleted rows in its files, even with `secure_delete`.
"""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class JobFiles:
    folder: Path

    @property
    def submission(self) -> Path:
        return self.folder / "submission.json"

    @property
    def outcome(self) -> Path:
        return self.folder / "outcome.json"

    @property
    def input(self) -> Path:
        """Holds the service's own copy of the slide, until the job is done."""
        return self.folder / "input"

    @property
    def upload(self) -> Path:
        return self.input / "slide"

    @property
    def report(self) -> Path:
        return self.folder / "report.dcm"

    @property
    def backdrop(self) -> Path:
        return self.folder / "backdrop.jpg"

    @property
    def tile_scores(self) -> Path:
        return self.folder / "tiles.safetensors"

    @property
    def corner(self) -> Path:
        return self.folder / "corner.json"

    @property
    def decoder_log(self) -> Path:
        return self.folder / "decoder.log"

    def keep(self, file: Path, text: str) -> None:
        """Write one of the files so that it survives a power cut."""
        self.folder.mkdir(exist_ok=True)
        file.write_text(text, encoding="utf-8")
        sync(file, self.folder, self.folder.parent)

    def erase(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)  # a job that has just finished is removing its slide too
        if self.folder.exists():
            shutil.rmtree(self.folder)


def sync(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
