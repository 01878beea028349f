"""A clinical study of synthetic scores, and protocols that watch routine cases against it."""

import numpy as np
import pandas as pd
import yaml
from scipy.special import expit

import validation

THRESHOLDS = {"negative": 0.3, "positive": 0.7}


def draw(count, seed, prefix="R", shift=0.0, sites=("A",)):
    """Cases in order. Each site's scores lie a little above those of the one before."""
    rng = np.random.default_rng(seed)
    site, positive = rng.integers(len(sites), size=count), rng.random(count) < 0.6
    columns = {
        "id": [f"{prefix}{seed}-{number}" for number in range(count)],
        "site": np.array(sites)[site],
        "score": expit(rng.normal(3 * (positive - 0.5) + shift + site)).round(3),
        "status": np.where(positive, "positive", "negative"),
    }
    return pd.DataFrame(columns)


def in_order(*parts):
    cases = pd.concat(parts, ignore_index=True)
    return cases.assign(n=cases.index + 1)


def device(file, **changes):
    return {"name": "Model", "version": "1", "scores": {"file": file, "id": "id", "columns": {"ER": "score"}}} | changes


def write(folder, name, table, protocol):
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / f"{name}.csv", index=False)
    (folder / f"{name}.yaml").write_text(yaml.safe_dump({"id": name, "title": name, "seed": 1} | protocol))
    return folder / f"{name}.yaml"


def run_baseline(folder, table, **changes):
    protocol = {
        "kind": "clinical",
        "cases": {"file": "study.csv", "id": "id"} | ({"site": "site"} if "site" in table else {}),
        "device": device("study.csv"),
        "biomarkers": {"ER": {"reference": "status", "thresholds": THRESHOLDS}},
        "thresholds": {"method": "fixed"},
        "acceptance": [{"id": "A", "biomarker": "ER", "metric": "accuracy", "at_least": 0.7}],
    }
    return validation.run(write(folder, "study", table, protocol | changes), folder / "baseline", report=False).folder


def write_monitoring(folder, baseline, table, cases=None, **changes):
    protocol = {
        "kind": "monitoring",
        "baseline": str(baseline),
        "cases": {"file": "routine.csv", "id": "id", "order": "n"} | (cases or {}),
        "device": device("routine.csv"),
    }
    return write(folder, "routine", table, protocol | changes)


def monitor(folder, baseline, table, cases=None, **changes):
    return validation.run(write_monitoring(folder, baseline, table, cases, **changes), folder / "record", report=False)
