"""Synthetic inputs for `protocols/patch.yaml`."""

from pathlib import Path

import pandas as pd

from validation.develop.synthetic import Design, Site, generate

DESIGN = Design(
    sites=(Site(name="A", cases=24), Site(name="B", cases=24)),
    side=448,
    prevalence={"ER": 0.6, "PR": 0.6, "HER2": 0.5},
    separation={"ER": 6, "PR": 2, "HER2": 6},
    second_slides=0,
    unusable=0,
    patchy=True,
    ihc=("ER",),
)


def write_samples(folder: Path, design: Design = DESIGN, drawn_on_ihc: int = 4) -> None:
    """Aligning takes a few seconds a pair, so only the first slides need it. The others have regions on the H&E."""
    cohort = generate(folder / "cohort", design)
    slides = pd.read_csv(cohort.slides)
    on_ihc = slides.index < drawn_on_ihc
    table = slides[["case_id", "site", "path"]].assign(
        er_ihc=slides["ER_ihc"].where(on_ihc),
        er_regions=slides["ER_ihc_regions"].where(on_ihc, slides["ER_regions"]),
        synthetic="true",
    )
    table.to_csv(cohort.folder / "annotated.csv", index=False)
