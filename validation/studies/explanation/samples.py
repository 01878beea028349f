"""Synthetic inputs for `protocols/explanation.yaml`: slides, and a model that was trained on other ones."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd

from validation.develop.annotations import Region, covered_by, read_annotations, write_geojson
from validation.develop.synthetic import Site, generate
from validation.protocol.reading import read_document
from validation.record.workspace import BUNDLE, Workspace
from validation.studies import patch
from validation.studies.patch import samples as patch_samples
from validation.studies.patch.protocol import PatchProtocol
from validation.studies.starters import ready_made
from validation.studies.study import StudyInputs

CONCEPTS = {
    "small nuclei": ("ER_regions", "Positive"),
    "cell borders": ("HER2_regions", "Positive"),
    "no cell borders": ("HER2_regions", "Negative"),
}
"""Where the generator drew each: its column of annotation files, and the label in them."""


def write_samples(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "patch.yaml")
        path.write_bytes(ready_made("patch"))
        patch_samples.write_samples(path.parent, drawn_on_ihc=0)
        # Not a run, which would enter the user's ledger.
        protocol = read_document(path, PatchProtocol)
        patch.STUDY.collect(protocol, patch.STUDY.plan(protocol, StudyInputs(path.parent)), Workspace(path.parent))
        shutil.copytree(path.parent / BUNDLE, folder / BUNDLE)
    write_slides(folder)


def write_slides(folder: Path, cases: int = 30) -> None:
    design = patch_samples.DESIGN.model_copy(update={"sites": (Site(name="C", cases=cases),), "ihc": ()})
    cohort = generate(folder / "cohort", design)
    slides = pd.read_csv(cohort.slides)
    slides = slides.assign(concepts="annotations/" + slides["slide_id"] + ".concepts.geojson", synthetic="true")
    for row in slides.to_dict("records"):
        regions = [
            Region(concept, covered_by(read_annotations(cohort.folder / row[column]), [label]))
            for concept, (column, label) in CONCEPTS.items()
        ]
        write_geojson([region for region in regions if not region.shape.is_empty], cohort.folder / row["concepts"])
    slides[["case_id", "path", "concepts", "synthetic"]].to_csv(cohort.folder / "annotated.csv", index=False)
