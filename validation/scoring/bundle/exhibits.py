"""What a bundle shows of its work besides its calls: the quality of each slide, and galleries of tiles."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

import device
from device.bundle import Bundle
from device.types import SlideResult, TileCounts
from validation.analysis.slides import GalleryRow
from validation.caching.scores import HashedSlide
from validation.cohort.split import rank
from validation.develop.patches.montage import montage
from validation.record.tables import table_of
from validation.record.workspace import Workspace

ByCase = Mapping[str, tuple[HashedSlide, SlideResult]]
OUTCOMES = {
    "TP": ("positive", "positive"),
    "FP": ("negative", "positive"),
    "FN": ("positive", "negative"),
    "TN": ("negative", "negative"),
}
SLIDES_SHOWN, TILES_SHOWN = 3, 4


def quality(names: "pd.Series[str]", results: ByCase) -> pd.DataFrame:
    rows = [
        {
            "case_id": case,
            "slide": name,
            **result.model_dump(
                mode="json", include={"slide_hash", "status", "reason", "message", "mpp", "stated_mpp"}
            ),
            "numeric_path": str(result.numeric_path or ""),
            **dict(result.quality or TileCounts()),
        }
        for name, (case, (_, result)) in zip(names, results.items(), strict=True)
    ]
    return pd.DataFrame(rows)


def gallery(bundle: Bundle, test: pd.DataFrame, results: ByCase, seed: int, workspace: Workspace) -> pd.DataFrame:
    return table_of(_gallery(bundle, test, results, seed, workspace))


def _gallery(
    bundle: Bundle, test: pd.DataFrame, results: ByCase, seed: int, workspace: Workspace
) -> Iterator[GalleryRow]:
    """The seed picks the slides, so that nobody picks flattering ones."""
    model = device.load(bundle.folder)
    for name, cases in test.groupby("biomarker", sort=False):
        for outcome, (reference, call) in OUTCOMES.items():
            matching = cases["case_id"][(cases["reference"] == reference) & (cases["call"] == call)]
            for number, case in enumerate(
                sorted(matching, key=lambda case: rank(seed, "gallery", case))[:SLIDES_SHOWN], 1
            ):
                slide, result = results[case]
                found = result.tile_scores
                assert found
                attention = found.attention.get(str(name))
                scores = found.scores.get(str(name)) if attention is None else attention * len(attention)
                if scores is None:  # a head that tells nothing about its tiles
                    continue
                falling = np.argsort(-scores, kind="stable")[: np.count_nonzero(~np.isnan(scores))]
                shown = [*falling[:TILES_SHOWN], *falling[-TILES_SHOWN:]]
                tiles = [model.tile_picture(slide.path, int(x), int(y), mpp=slide.mpp) for x, y in found.xy[shown]]
                path, picture = workspace.picture(f"{name}-{outcome}-{number}.jpg")
                montage(tiles, len(tiles)).save(path, quality=88)
                yield GalleryRow(
                    biomarker=str(name),
                    outcome=outcome,
                    case_id=case,
                    picture=picture,
                    tile_scores=" ".join(f"{score:.2f}" for score in scores[shown]),
                    attention=attention is not None,
                )
