"""Small synthetic reader studies."""

import numpy as np
import pandas as pd
import yaml

import validation
from tests.validation.study import changed

TWO_ARMS = {
    "kind": "readers",
    "id": "TEST",
    "title": "A synthetic reader study",
    "seed": 1,
    "cases": {"file": "reads.csv", "id": "case"},
    "device": {"name": "model", "version": "1"},
    "reads": {"file": "reads.csv", "id": "case", "reader": "reader", "arm": "arm", "calls": {"ER": "call"}},
    "arms": {"control": "alone", "test": "aided"},
    "biomarkers": {"ER": {"reference": "truth"}},
    "acceptance": [{"id": "A", "biomarker": "ER", "metric": "balanced_accuracy", "margin": 0.05}],
}
WITH_ANSWERS = {"device.calls": {"file": "reads.csv", "id": "case", "columns": {"ER": "model"}}}
ONE_ARM = {"arms": None, "reads.arm": None, "reads.include": {"arm": "alone"}}


def criterion(metric, **more):
    return {"acceptance": [{"id": "A", "biomarker": "ER", "metric": metric, **more}]}


def synthetic_reads(readers=6, cases=160, seed=0):
    """A row for each read. The model helps: it sees the case with less noise than a reader does."""
    random = np.random.default_rng(seed)
    truth = np.arange(cases) % 2
    appearance = random.normal(2.6 * (truth - 0.5), 0.6)
    model = random.normal(appearance, 0.4)
    parts = []
    for reader in range(readers):
        for arm, trust in (("alone", 0), ("aided", 0.5)):
            score = ((1 - trust) * random.normal(appearance, 1) + trust * model).round(3)
            read = {"case": [f"c{case:04}" for case in range(cases)], "reader": f"r{reader + 1}", "arm": arm}
            answers = {"score": score, "call": (score > 0) * 1, "truth": truth, "model": (model > 0) * 1}
            parts.append(pd.DataFrame(read | answers))
    return pd.concat(parts, ignore_index=True)


def write_readers(folder, changes=None, reads=None):
    folder.mkdir(parents=True, exist_ok=True)
    (synthetic_reads() if reads is None else reads).to_csv(folder / "reads.csv", index=False)
    (folder / "protocol.yaml").write_text(yaml.safe_dump(changed(TWO_ARMS, changes or {}), sort_keys=False))
    return folder / "protocol.yaml"


def run_readers(folder, changes=None, reads=None, report=False):
    return validation.run(write_readers(folder, changes, reads), folder / "record", report=report)


def failing(run):
    return {each.code for each in run.results.findings if each.fails}


def found(run, code):
    [figures] = [each.figures for each in run.results.findings if each.code == code]
    return figures
