"""The patches that an explanation looks at."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from device.bundle import Bundle
from device.types import Pixels
from validation.develop.bags import StoredTiles
from validation.develop.patches.cutting import Cutter, Patches
from validation.develop.patches.labels import Labelling
from validation.develop.patches.listing import ABSENT
from validation.develop.tile_cache import Tiler, slides_of
from validation.stats.clustered import numbered
from validation.stats.estimate import Integers
from validation.studies.explanation.plan import ExplanationPlan
from validation.studies.explanation.protocol import ExplanationProtocol, PatchSet

BATCH = 256
MOST_IN_A_FOLDER = 20_000


@dataclass(frozen=True)
class Collection:
    """Patches of several slides, numbered in one run."""

    rows: pd.DataFrame
    """`case_id, slide`, and where the pixels are: `store, index`."""

    @classmethod
    def of(cls, parts: Iterable[tuple[str, str, StoredTiles, Iterable[int]]]) -> "Collection":
        rows = [(case, slide, store, index) for case, slide, store, indices in parts for index in indices]
        return cls(pd.DataFrame(rows, columns=["case_id", "slide", "store", "index"]))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def cases(self) -> Integers:
        return numbered(self.rows["case_id"].to_numpy(dtype=str))

    @property
    def known_cases(self) -> int | None:
        """How many there are. A folder does not say."""
        return self.rows["case_id"].nunique() if all(self.rows["case_id"]) else None

    def pixels(self, numbers: Sequence[int]) -> Pixels:
        chosen = self.rows.iloc[list(numbers)]
        return np.concatenate(
            [store[np.array([index])] for store, index in zip(chosen["store"], chosen["index"], strict=True)]
        )

    def batches(self) -> Iterator[Pixels]:
        return (self.pixels(range(len(self))[start : start + BATCH]) for start in range(0, len(self), BATCH))


def tissue(
    protocol: ExplanationProtocol, plan: ExplanationPlan, scheduler: str | None, masking: Bundle | None = None
) -> Collection:
    """A sample of each slide's patches: of all its tissue, or of what the tumour model of `masking` keeps."""
    rows = plan.files.rows
    if not protocol.slides:
        every = Labelling({"all": sorted(set(rows["label"]))})
        return _of_class(Cutter(plan.preprocessing, every, protocol.patches_per_slide).cut(rows, scheduler), 0)
    slides = slides_of(rows)
    tiled = Tiler(plan.preprocessing, protocol.patches_per_slide, masking).cut(slides, scheduler)
    stores = zip(rows["case_id"], rows["slide"], (tiled[slide].tiles for slide in slides), strict=True)
    return Collection.of((case, slide, store, range(len(store))) for case, slide, store in stores if store)


def named(
    sets: Mapping[str, PatchSet], protocol: ExplanationProtocol, plan: ExplanationPlan, scheduler: str | None
) -> dict[str, Collection]:
    found = {name: _from_folder(plan.folders[each.folder], plan) for name, each in sets.items() if each.folder}
    if labels := {name: each.labels for name, each in sets.items() if each.labels}:
        rows, slides = plan.files.rows, protocol.slides
        labelling = Labelling(labels, slides.coverage if slides else 1.0, exclusive=False)
        cutter = Cutter(
            plan.preprocessing, labelling, protocol.patches_per_slide, bool(slides and slides.alignment == "affine")
        )
        cut = cutter.cut(rows.dropna(subset="annotations") if slides else rows, scheduler)
        found |= {name: _of_class(cut, number) for number, name in enumerate(labels)}
    return {name: found[name] for name in sets}


def _from_folder(images: Sequence[Path], plan: ExplanationPlan) -> Collection:
    """The images of one subfolder count as one slide, whose stains are measured together."""
    rows = pd.DataFrame({**ABSENT, "path": images, "case_id": "", "slide": [image.parent.name for image in images]})
    return _of_class(Cutter(plan.preprocessing, Labelling({"all": [""]}), MOST_IN_A_FOLDER).cut(rows), 0)


def _of_class(cut: Iterable[Patches], number: int) -> Collection:
    return Collection.of(
        (each.case_id, each.slide, each.pixels, np.flatnonzero(each.bag.labels == number)) for each in cut
    )
