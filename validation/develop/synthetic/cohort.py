"""Writing a synthetic cohort: patients, their slides, and the truth that was planted in them."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile
from scipy.special import expit, ndtr

from device.files import new_folder
from device.types import Pixels
from validation.develop.annotations import write_geojson
from validation.develop.synthetic.anatomy import Anatomy, Mask, draw_anatomy, outline
from validation.develop.synthetic.design import BIOMARKERS, MPP, Biomarker, Design, Site
from validation.develop.synthetic.section import GLASS, Trait, haematoxylin_and_eosin, immunostain
from validation.work.progress import track

FAULTS = ("blank", "out of focus", "cut short")


@dataclass(frozen=True)
class SyntheticCohort:
    folder: Path

    @property
    def cases(self) -> Path:
        """Columns: case_id, site, ER, PR, HER2, age, stage, ethnicity, histology, synthetic."""
        return self.folder / "cases.csv"

    @property
    def slides(self) -> Path:
        """Columns: slide_id, case_id, site, fault, path, regions. Paths are relative to the folder.

        Patchy expression of a biomarker B adds B_regions; IHC also adds B_ihc, B_ihc_regions and B_ihc_transform.
        """
        return self.folder / "slides.csv"


@dataclass(frozen=True)
class _Patient:
    case_id: str
    site: Site
    positive: dict[Biomarker, bool]
    traits: dict[Biomarker, Trait]


def generate(folder: Path, design: Design) -> SyntheticCohort:
    """Write the cohort to a new folder. The same design gives the same files."""
    cases, slides = [], []
    with new_folder(folder) as root:
        for name in ("slides", "annotations"):
            (root / name).mkdir()
        places = [(site, number + 1) for site in design.sites for number in range(site.cases)]
        for site, number in track(places, "Generating synthetic slides"):
            case_id = f"SYN-{site.name}-{number:04}"
            rng = np.random.default_rng([design.seed, zlib.crc32(case_id.encode())])
            patient = _patient(rng, case_id, site, design)
            cases.append(_clinical_row(rng, patient))
            for block in "AB" if rng.random() < design.second_slides else "A":
                slides.append(_write_block(rng, root, f"{case_id}-{block}", patient, design))
        pd.DataFrame(cases).to_csv(SyntheticCohort(root).cases, index=False)
        pd.DataFrame(slides).to_csv(SyntheticCohort(root).slides, index=False)
    return SyntheticCohort(folder)


def _patient(rng: np.random.Generator, case_id: str, site: Site, design: Design) -> _Patient:
    hormonal = rng.normal()  # ER and PR tend to agree
    tendency = {"ER": hormonal, "PR": 0.8 * hormonal + 0.6 * rng.normal(), "HER2": rng.normal()}
    positive = {name: bool(ndtr(tendency[name]) < design.prevalence[name]) for name in BIOMARKERS}
    traits = {}
    for name in BIOMARKERS:
        personal, half = rng.normal(), design.separation[name] / 2
        traits[name] = Trait(*expit((personal + np.array([half, -half])) * 1.3 / max(half, 1)))
    return _Patient(case_id, site, positive, traits)


def _clinical_row(rng: np.random.Generator, patient: _Patient) -> dict[str, object]:
    return {
        "case_id": patient.case_id,
        "site": patient.site.name,
        **{name: "positive" if positive else "negative" for name, positive in patient.positive.items()},
        "age": int(np.clip(rng.normal(59, 13), 29, 89)),
        "stage": rng.choice(["Stage I", "Stage IIA", "Stage IIB", "Stage IIIA"], p=[0.2, 0.35, 0.25, 0.2]),
        "ethnicity": rng.choice(["Group A", "Group B", "Group C"], p=[0.65, 0.25, 0.1]),
        "histology": rng.choice(["ductal", "lobular", "mixed"], p=[0.75, 0.18, 0.07]),
        "synthetic": "true",
    }


def _write_block(rng: np.random.Generator, root: Path, name: str, patient: _Patient, design: Design) -> dict[str, str]:
    """One H&E slide with its annotations and serial sections. Returns its row of the slide table."""
    shares = {b: patient.positive[b] * (rng.uniform(0.4, 0.8) if design.patchy else 1) for b in BIOMARKERS}
    anatomy = draw_anatomy(rng, design.side, shares)
    fault = str(rng.choice(FAULTS)) if rng.random() < design.unusable else ""
    row = {"slide_id": name, "case_id": patient.case_id, "site": patient.site.name, "fault": fault}

    def file(column: str, relative: str) -> Path:
        row[column] = relative
        return root / relative

    pixels = haematoxylin_and_eosin(rng, anatomy, patient.traits, patient.site)
    _write_slide(file("path", f"slides/{name}.svs"), pixels, fault)
    regions = {"Tumor": anatomy.tumour, "Stroma": anatomy.stroma, "Lymphocytes": anatomy.lymphocytes}
    write_geojson(outline(regions), file("regions", f"annotations/{name}.geojson"))
    for b in BIOMARKERS if design.patchy else design.ihc:
        write_geojson(outline(_expression(anatomy, b)), file(f"{b}_regions", f"annotations/{name}.{b}.geojson"))
    for b in design.ihc:
        to_he = np.asarray(cv2.getRotationMatrix2D((design.side / 2,) * 2, rng.uniform(0, 360), 1), np.float64)
        # The section is laid on a larger glass, so that no turn puts tissue over the edge.
        side = round(design.side * 1.25)
        to_he[:, 2] -= to_he[:, :2] @ ((side - design.side) / 2 + rng.uniform(-0.03, 0.03, 2) * design.side)
        stained = immunostain(rng, anatomy, patient.traits, patient.site, b)
        _write_slide(file(f"{b}_ihc", f"slides/{name}.{b}.svs"), _lay(stained, to_he, side, GLASS))
        drawn = {
            kind: _lay(mask.astype(np.uint8), to_he, side, 0) > 0 for kind, mask in _expression(anatomy, b).items()
        }
        write_geojson(outline(drawn), file(f"{b}_ihc_regions", f"annotations/{name}.{b}.ihc.geojson"))
        file(f"{b}_ihc_transform", f"annotations/{name}.{b}.json").write_text(json.dumps({"matrix": to_he.tolist()}))
    return row


def _expression(anatomy: Anatomy, biomarker: Biomarker) -> dict[str, Mask]:
    positive = anatomy.expressing[biomarker]
    return {"Positive": positive, "Negative": anatomy.tumour & ~positive, "Other": anatomy.tissue & ~anatomy.tumour}


def _lay(image: Pixels, to_image: cv2.typing.MatLike, side: int, background: int) -> Pixels:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(
        cv2.warpAffine(image, to_image, (side, side), flags=flags, borderValue=[background] * 3), np.uint8
    )


def _write_slide(path: Path, pixels: Pixels, fault: str = "") -> None:
    """A pyramid in Aperio's layout."""
    if fault == "blank":
        pixels = np.full_like(pixels, GLASS)
    if fault == "out of focus":
        pixels = np.asarray(cv2.GaussianBlur(pixels, (0, 0), 6), np.uint8)
    with tifffile.TiffWriter(path) as tiff:
        level: cv2.typing.MatLike = pixels
        while len(level) >= 64:
            size = f"{len(level)}x{len(level)}"
            tiff.write(
                level,
                tile=(128, 128),
                compression="jpeg",
                compressionargs={"level": 90},
                photometric="rgb",
                metadata=None,
                description=f"Aperio Image Library\n{size} JPEG/RGB|Title = synthetic {path.stem}|MPP = {MPP}",
                maxworkers=1,
            )
            level = cv2.resize(level, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    if fault == "cut short":
        path.write_bytes(path.read_bytes()[:600])
