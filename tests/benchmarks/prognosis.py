"""How long studies of a prognosis take."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import yaml

from tests.benchmarks.score_tables import measure
from validation.studies.starters import write_starter


def enlarged(folder, count):
    """The starter study, with its cases drawn again under new ids and with scores that all differ."""
    protocol, rng = write_starter("survival", folder), np.random.default_rng(1)
    cases, scores = pd.read_csv(folder / "cases.csv"), pd.read_csv(folder / "scores.csv")
    rows, ids = rng.integers(len(cases), size=count), [f"SYN-{number:07}" for number in range(count)]
    cases.iloc[rows].assign(case_id=ids).to_csv(folder / "cases.csv", index=False)
    risk, old = (scores["risk"].to_numpy()[rows] ** rng.lognormal(0, noise, count) for noise in (0.05, 0.3))
    pd.DataFrame({"case_id": ids, "risk": risk, "old": old}).round(8).to_csv(folder / "scores.csv", index=False)
    return protocol


def as_comparison(protocol):
    study = yaml.safe_load(protocol.read_text())
    del study["subgroups"], study["biomarkers"]["Recurrence"]["expected"]
    old = study["device"] | {"scores": study["device"]["scores"] | {"columns": {"Recurrence": "old"}}}
    criterion = {"id": "C", "biomarker": "Recurrence", "metric": "c_index", "margin": 0.02}
    path = protocol.with_name("comparison.yaml")
    changes = {"kind": "comparison", "baselines": {"old": old}, "acceptance": [criterion]}
    path.write_text(yaml.safe_dump(study | changes, sort_keys=False))
    return path


def main():
    gbsg = Path(os.environ["GREYZONE_TEST_DATA"]).resolve().parent / "protocols" / "gbsg-prognosis.yaml"
    with TemporaryDirectory() as scratch:
        os.environ["GREYZONE_LEDGER"] = f"{scratch}/ledger.jsonl"
        measure("GBSG, --no-report", ["run", gbsg, "--no-report"], scratch)
        large = enlarged(Path(scratch, "large"), 100_000)
        measure("100,000 cases, --no-report", ["run", large, "--no-report"], scratch, 1)
        measure("100,000 cases compared, --no-report", ["run", as_comparison(large), "--no-report"], scratch, 1)


if __name__ == "__main__":
    main()
