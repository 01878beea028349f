"""Whole runs with their PDF, each beside a checkout of another release: `reports [CHECKOUT [all]]`.

With `all`, the other release makes the report on 30 biomarkers too, which takes it a minute.
"""

import os
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from tests.benchmarks.large_tables import install, row, timed
from validation.studies.starters import write_starter


def many_biomarkers(folder, copies=10):
    """The sample of a clinical study, with each of its three biomarkers under several names."""
    write_starter("clinical", folder)
    names = {f"{name}-{copy}": name for copy in range(copies) for name in ("ER", "PR", "HER2")}
    protocol = {
        "kind": "clinical",
        "id": "MANY",
        "title": "Many synthetic biomarkers",
        "seed": 1,
        "cases": {"file": "cases.csv", "id": "case_id", "site": "site"},
        "device": {
            "name": "Model",
            "version": "1",
            "scores": {"file": "scores.csv", "id": "case_id", "columns": names},
        },
        "biomarkers": {name: {"reference": column} for name, column in names.items()},
        "split": {"calibration": 0.4},
        "thresholds": {"method": "empirical", "target_accuracy": 0.9},
        "subgroups": {"lab": {"column": "site"}, "age": {"column": "age", "edges": [29, 42, 54, 66, 78, 90]}},
        "acceptance": [{"id": name, "biomarker": name, "metric": "accuracy", "at_least": 0.8} for name in names],
    }
    (folder / "protocol.yaml").write_text(yaml.safe_dump(protocol, sort_keys=False))
    return folder / "protocol.yaml"


def main(other=None, everything=None):
    tcga = Path(os.environ["GREYZONE_TEST_DATA"]).resolve().parent / "protocols" / "tcga-brca-clinical.yaml"
    with TemporaryDirectory() as name:
        checkouts = [Path(__file__).parents[2], *([Path(other)] if other else [])]
        places = [Path(name, str(number)) for number in range(len(checkouts))]
        for checkout, place in zip(checkouts, places, strict=True):
            install(checkout, place)
        print(f"{'':42}{'this checkout':35}{'| ' + other if other else ''}")
        turns = [[timed(["run", tcga], place) for place in places] for _ in range(3)]
        row("TCGA-BRCA clinical, with the PDF", [statistics.median_low(each) for each in zip(*turns, strict=True)])
        many = many_biomarkers(Path(name, "many"))
        row("30 biomarkers, with the PDF", [timed(["run", many], place) for place in places[: 2 if everything else 1]])


if __name__ == "__main__":
    main(*sys.argv[1:])
