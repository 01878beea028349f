"""How long studies of a measured value take, through the command line."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

from tests.benchmarks.score_tables import measure
from validation.studies.starters import write_starter

COUNT = 100_000


def write_studies(folder):
    """The starter study with every value distinct, a comparison of the same, and a precision study of as many scans."""
    path, random = write_starter("continuous", folder), np.random.default_rng(1)
    level, ids = 100 * random.beta(1.3, 3.5, COUNT), [f"SYN-{number:07}" for number in range(COUNT)]
    sites = random.integers(40, size=COUNT)
    pd.DataFrame({"case_id": ids, "site": sites, "ki67": level}).to_csv(folder / "cases.csv", index=False)
    for name in ("scores", "old"):
        results = level + random.normal(0, 3, COUNT)
        pd.DataFrame({"case_id": ids, "ki67": results}).to_csv(folder / f"{name}.csv", index=False)
    case, site, _ = np.indices((COUNT // 10, 5, 2)).reshape(3, -1)
    scans = {"case_id": case, "site": site, "ki67": level[case] + random.normal(0, 1, COUNT)}
    pd.DataFrame(scans).to_csv(folder / "scans.csv", index=False)

    clinical = yaml.safe_load(path.read_text())
    shared = {key: clinical[key] for key in ("id", "title", "seed")}
    device, biomarker = clinical["device"], {"type": "continuous", "unit": "%"}
    others = {
        "comparison": {
            "cases": clinical["cases"],
            "device": device,
            "baselines": {"old": device | {"version": "0", "scores": device["scores"] | {"file": "old.csv"}}},
            "biomarkers": {"Ki-67": biomarker | {"reference": "ki67"}},
            "acceptance": [{"id": "A", "biomarker": "Ki-67", "metric": "icc", "margin": 0.02}],
        },
        "precision": {
            "device": device | {"scores": device["scores"] | {"file": "scans.csv", "slide": "row_number"}},
            "factors": ["site"],
            "biomarkers": {"Ki-67": biomarker},
            "acceptance": [{"id": "A", "biomarker": "Ki-67", "metric": "score_sd", "at_most": 2}],
        },
    }
    for kind, protocol in others.items():
        (folder / f"{kind}.yaml").write_text(yaml.safe_dump({"kind": kind, **shared, **protocol}))
    return {"clinical": path, **{kind: folder / f"{kind}.yaml" for kind in others}}


def main():
    tils = Path(os.environ["GREYZONE_TEST_DATA"]).resolve().parent / "protocols" / "tils-continuous.yaml"
    with TemporaryDirectory() as scratch:
        os.environ["GREYZONE_LEDGER"] = f"{scratch}/ledger.jsonl"
        measure("TILs, --no-report", ["run", tils, "--no-report"], scratch)
        for kind, protocol in write_studies(Path(scratch, "large")).items():
            measure(f"{kind}, 100,000 rows, --no-report", ["run", protocol, "--no-report"], scratch, 1)


if __name__ == "__main__":
    main()
