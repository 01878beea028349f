"""Small synthetic studies of a grade."""

import numpy as np
import pandas as pd
import yaml
from scipy.special import softmax

import validation
from tests.validation.study import changed

LEVELS = ["0", "1+", "2+", "3+"]
CALLS = {"file": "answers.csv", "id": "id", "columns": {"G": "call"}}
PROBABILITIES = CALLS | {"columns": {"G": ["p0", "p1", "p2", "p3"]}}
SCORE = CALLS | {"columns": {"G": "score"}}
CLINICAL = {
    "kind": "clinical",
    "id": "TEST",
    "title": "A synthetic study",
    "seed": 1,
    "cases": {"file": "answers.csv", "id": "id"},
    "device": {"name": "model", "version": "2", "calls": CALLS},
    "biomarkers": {"G": {"type": "ordinal", "levels": LEVELS, "reference": "grade"}},
    "acceptance": [{"id": "A", "biomarker": "G", "metric": "quadratic_kappa", "at_least": 0.6}],
}
BY_PROBABILITIES = {"device.calls": None, "device.scores": PROBABILITIES}
BY_SCORE = {"device.calls": None, "device.scores": SCORE, "biomarkers.G.cut_points": [0.5, 1.5, 2.5]}


def criteria(*lines):
    return {"acceptance": [{"id": f"C{n}", "biomarker": "G"} | line for n, line in enumerate(lines)]}


def table(cases=200, noise=0.45, seed=0, shares=(0.3, 0.3, 0.25, 0.15)):
    """One device's answers in all three forms, and the calls of an `old` one."""
    random = np.random.default_rng(seed)
    level = random.choice(4, cases, p=shares)
    score, old = (random.normal(level, noise).round(6) for _ in range(2))
    probabilities = softmax(-2 * (score[:, None] - np.arange(4)) ** 2, axis=1)

    def named(values):
        return np.array(LEVELS)[np.rint(values).clip(0, 3).astype(int)]

    frame = {"id": [f"c{n:05}" for n in range(cases)], "lab": np.resize(["A", "B"], cases), "grade": named(level)}
    frame |= {"score": score, "call": named(score), "old": named(old)}
    return pd.DataFrame(frame | {f"p{n}": column for n, column in enumerate(probabilities.T)})


def write(folder, changes=None, frame=None, base=CLINICAL):
    folder.mkdir(parents=True, exist_ok=True)
    (table() if frame is None else frame).to_csv(folder / "answers.csv", index=False)
    (folder / "protocol.yaml").write_text(yaml.safe_dump(changed(base, changes or {}), sort_keys=False))
    return folder / "protocol.yaml"


def run(folder, changes=None, frame=None, base=CLINICAL):
    return validation.run(write(folder, changes, frame, base), folder / "record", report=False).results


def codes(results, grade=None):
    return {each.code for each in results.findings if grade in (None, each.grade)}
