"""How long a comparison and a precision study take on score tables, and the threshold searches on many cases."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

from tests.benchmarks.score_tables import measure
from validation.stats.thresholds import Targets, fit_empirical, fit_guaranteed
from validation.studies.starters import write_starter

BIOMARKERS = {"ER": "er_status_by_ihc", "PR": "pr_status_by_ihc", "HER2": "her2_status_by_ihc"}


def public_comparison(tables):
    """Three biomarkers, two baselines and all nine metrics, on TCGA-BRCA."""

    def model(name):
        columns = {biomarker: f"P_{biomarker}" for biomarker in BIOMARKERS}
        scores = {"file": str(tables / f"scores_tcga_brca_{name}.csv"), "id": "Patient ID", "columns": columns}
        return {"name": name, "version": "1", "scores": scores}

    edges = {"negative": 0.3, "positive": 0.7}
    return {
        "kind": "comparison",
        "id": "BENCHMARK",
        "title": "Three public models",
        "seed": 1,
        "cases": {"file": str(tables / "clinical_biotab_brca.txt"), "id": "bcr_patient_barcode"},
        "device": model("ctranspath_slidegraph"),
        "baselines": {name: model(name) for name in ("ctranspath_clam", "shufflenet_clam")},
        "biomarkers": {name: {"reference": column, "thresholds": edges} for name, column in BIOMARKERS.items()},
        "acceptance": [{"id": name, "biomarker": name, "metric": "auc", "margin": 0.05} for name in BIOMARKERS],
    }


def main():
    with TemporaryDirectory() as scratch:
        os.environ["GREYZONE_LEDGER"] = f"{scratch}/ledger.jsonl"
        protocol = Path(scratch, "comparison.yaml")
        protocol.write_text(
            yaml.safe_dump(public_comparison(Path(os.environ["GREYZONE_TEST_DATA"]).resolve() / "tables"))
        )
        measure("TCGA comparison, --no-report", ["run", protocol, "--no-report"], scratch)
        precision = write_starter("precision", Path(scratch, "precision"))
        measure("Precision on 1,280 scans, --no-report", ["run", precision, "--no-report"], scratch, 1)
    targets = Targets(accuracy="0.9", min_npv="0.8", max_false_positive_rate="0.2")
    for cases in (10_000, 40_000, 100_000, 1_000_000):
        positive = np.arange(cases) % 4 > 0
        study = positive, np.random.default_rng(0).normal(1.6 * positive), targets
        for name, fit, more in (("empirical", fit_empirical, ()), ("guaranteed", fit_guaranteed, (0.95,))):
            start = time.process_time()
            fit(*study, *more)
            print(f"{name} thresholds with further limits, {cases:,} cases: {time.process_time() - start:.3f} s")


if __name__ == "__main__":
    main()
