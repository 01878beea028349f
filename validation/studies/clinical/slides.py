"""What a clinical study does only with a bundle: fine-tuning, slide quality and tile galleries."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import device
from device.bundle import open_bundle
from device.types import SlideResult, TileCounts
from validation.caching.scores import HashedSlide
from validation.cohort.split import rank
from validation.develop.patches.montage import montage
from validation.record.tables import table_of
from validation.record.workspace import Workspace
from validation.scoring.from_bundle import BundleSource
from validation.scoring.source import Source
from validation.studies.clinical.protocol import ClinicalProtocol
from validation.studies.clinical.results import GalleryRow

OUTCOMES = {
    "TP": ("positive", "positive"),
    "FP": ("negative", "positive"),
    "FN": ("positive", "negative"),
    "TN": ("negative", "negative"),
}
SLIDES_SHOWN, TILES_SHOWN = 3, 4


def fine_tuned(
    source: Source, cases: pd.DataFrame, protocol: ClinicalProtocol, out: Path, scheduler: str | None
) -> tuple[Source, pd.DataFrame]:
    from validation.develop.fine_tuning import fine_tune

    assert isinstance(source, BundleSource)
    slides = cases.merge(source.specimens.frame, on=["case_id", "slide"])
    slides["positive"] = slides["reference"] == "positive"
    curves = fine_tune(source.bundle.folder, slides, protocol.fine_tuning, protocol.seed, out, scheduler)
    return source.using(open_bundle(out)), curves


def collect_slides(source: Source, scored: pd.DataFrame, seed: int, workspace: Workspace) -> dict[str, pd.DataFrame]:
    assert isinstance(source, BundleSource)
    cases = scored[scored["slide"] != ""].drop_duplicates("case_id").sort_values("case_id")
    found = zip(cases["case_id"], source.slides(cases), source.results(cases), strict=True)
    results = {case: (slide, result) for case, slide, result in found if slide and result}
    quality = [
        {
            "case_id": case,
            "slide": name,
            **result.model_dump(
                mode="json", include={"slide_hash", "status", "reason", "message", "mpp", "stated_mpp"}
            ),
            "numeric_path": str(result.numeric_path or ""),
            **dict(result.quality or TileCounts()),
        }
        for name, (case, (_, result)) in zip(cases["slide"], results.items(), strict=True)
    ]
    gallery = list(_gallery(source, scored[scored["set"] == "test"], results, seed, workspace))
    unstudied = sorted(set(source.bundle.manifest.biomarkers) - set(source.scorer.options.biomarkers or ()))
    tables = {
        "slides": pd.DataFrame(quality),
        "gallery": table_of(gallery),
        "unstudied": pd.DataFrame({"biomarker": unstudied}),
    }
    return {name: table for name, table in tables.items() if len(table)}


def _gallery(
    source: BundleSource,
    test: pd.DataFrame,
    results: dict[str, tuple[HashedSlide, SlideResult]],
    seed: int,
    workspace: Workspace,
) -> Iterator[GalleryRow]:
    """The seed picks the slides, so that nobody picks flattering ones."""
    model = device.load(source.bundle.folder)
    for name, cases in test.groupby("biomarker", sort=False):
        for outcome, (reference, call) in OUTCOMES.items():
            matching = cases["case_id"][(cases["reference"] == reference) & (cases["call"] == call)]
            for number, case in enumerate(
                sorted(matching, key=lambda case: rank(seed, "gallery", case))[:SLIDES_SHOWN], 1
            ):
                slide, result = results[case]
                assert result.tile_scores
                scores = result.tile_scores.scores[str(name)]
                falling = np.argsort(-scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))]
                shown = [*falling[:TILES_SHOWN], *falling[-TILES_SHOWN:]]
                tiles = [
                    model.tile_picture(slide.path, int(x), int(y), mpp=slide.mpp)
                    for x, y in result.tile_scores.xy[shown]
                ]
                path, picture = workspace.picture(f"{name}-{outcome}-{number}.jpg")
                montage(tiles, len(tiles)).save(path, quality=88)
                yield GalleryRow(
                    biomarker=str(name),
                    outcome=outcome,
                    case_id=case,
                    picture=picture,
                    tile_scores=" ".join(f"{score:.2f}" for score in scores[shown]),
                )
