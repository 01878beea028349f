"""Files of features in the place of slides."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from device.errors import InputError
from device.features.files import FeatureHeader, is_feature_file, read_header, unsuitable
from device.provenance import Development
from device.types import Refusal
from validation.findings import Stop, finding
from validation.record.devices import Tested
from validation.scoring.bundle.scoring import BundleScoring


@dataclass(frozen=True)
class FeatureSource(BundleScoring):
    known: dict[Path, FeatureHeader] = field(default_factory=dict)

    def expect(self, cases: pd.DataFrame) -> None:
        """Features that are not the head's are a mistake in the study, and no failure of the device."""
        super().expect(cases)
        manifest, files = self.bundle.manifest, dict[str, list[str]]()
        for path, header in self._headers(cases).items():
            if cause := unsuitable(header, manifest.select(self.studied), manifest.preprocessing.tiles):
                files.setdefault(cause, []).append(self.inputs.name(path))
        if files:
            raise Stop(*(finding("features-unsuitable", files=names, cause=cause) for cause, names in files.items()))

    def verified(self, test: pd.DataFrame, role: str = "device") -> Tested:
        unnamed = sum(not header.origin.encoder for header in self._headers(test).values())
        return super().verified(test, role).model_copy(update={"unnamed_features": unnamed or None})

    def _headers(self, cases: pd.DataFrame) -> dict[Path, FeatureHeader]:
        paths = list(self._listed(cases)["path"].dropna().unique())
        for path in paths:
            if not is_feature_file(path):
                raise InputError(f"{path} is not an h5 file of features. Slides go under `slides`.")
            if path not in self.known:
                with suppress(Refusal):  # a damaged file is its case's no result
                    self.known[path] = read_header(path)
        return {path: self.known[path] for path in paths if path in self.known}

    def _development(self, cases: pd.DataFrame) -> Development:
        """The hashes are those of files of features, so the slides behind them stay undeclared."""
        return super()._development(cases) | Development.of(cases=[], sites=[])
