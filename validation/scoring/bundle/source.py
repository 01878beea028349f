"""A bundle on slides, which it can also be shown altered, or be fine-tuned on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from device import load
from device.bundle import open_bundle
from device.errors import InputError
from device.features.files import is_feature_file
from device.types import Pixels
from validation.caching.scores import ScoreCache
from validation.protocol.training import FineTuning
from validation.record.workspace import Workspace
from validation.scoring.abilities import Alterable, Distortion, Tunable
from validation.scoring.bundle import exhibits
from validation.scoring.bundle.scoring import BundleScoring


@dataclass(frozen=True)
class BundleSource(BundleScoring, Alterable, Tunable):
    def expect(self, cases: pd.DataFrame) -> None:
        super().expect(cases)
        if stored := next(filter(is_feature_file, self._listed(cases)["path"].dropna()), None):
            raise InputError(f"{stored} holds features, and is no slide. Name its table under `features`.")

    def altered(self, distortion: Distortion, cases: pd.DataFrame) -> Self:
        if distortion.alter:
            options = replace(self.scorer.options, alter=distortion.alter)
            return replace(self, scorer=ScoreCache(self.bundle, options, distortion.name))
        # Stating a wrong resolution moves the whole grid of tiles, as a wrong one in the file would.
        found = zip(cases["case_id"], self.results(cases), strict=True)
        stated = {case: result.mpp * distortion.mpp_factor for case, result in found if result and result.mpp}
        frame = self.specimens.frame
        return replace(self, specimens=replace(self.specimens, frame=frame.assign(mpp=frame["case_id"].map(stated))))

    def example_tile(self, case: pd.DataFrame) -> Pixels:
        (slide,), (result,) = self.slides(case), self.results(case)
        assert slide and result and result.tile_scores
        places = result.tile_scores.xy
        x, y = places[np.argmin(np.linalg.norm(places - np.median(places, axis=0), axis=1))].tolist()
        return load(self.bundle.folder).tile_picture(slide.path, x, y, slide.mpp)

    def tuning_problems(self) -> Iterator[str]:
        from validation.develop.fine_tuning import tuning_problems

        return tuning_problems(self.bundle, self.studied)

    def fine_tuned(
        self, cases: pd.DataFrame, settings: FineTuning, seed: int, out: Path, scheduler: str | None
    ) -> tuple[Self, pd.DataFrame]:
        from validation.develop.fine_tuning import fine_tune

        slides = cases.merge(self.specimens.frame, on=["case_id", "slide"])
        slides["positive"] = slides["reference"] == "positive"
        curves = fine_tune(self.bundle.folder, slides, settings, seed, out, scheduler)
        return self.using(open_bundle(out)), curves

    def exhibits(self, scored: pd.DataFrame, seed: int, workspace: Workspace) -> dict[str, pd.DataFrame]:
        cases = scored[scored["slide"] != ""].drop_duplicates("case_id").sort_values("case_id")
        found = zip(cases["case_id"], self.slides(cases), self.results(cases), strict=True)
        results = {case: (slide, result) for case, slide, result in found if slide and result}
        tables = {
            "slides": exhibits.quality(cases["slide"], results),
            "gallery": exhibits.gallery(self.bundle, scored[scored["set"] == "test"], results, seed, workspace),
            **super().exhibits(scored, seed, workspace),
        }
        return {name: table for name, table in tables.items() if len(table)}
