"""Ordinal and nominal biomarkers in comparisons and precision studies, and in every kind's report."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sklearn

import validation
from tests.validation.endpoints.graded import (
    BY_PROBABILITIES,
    BY_SCORE,
    CALLS,
    CLINICAL,
    SCORE,
    codes,
    criteria,
    run,
    table,
    write,
)
from tests.validation.gate import greyzone
from tests.validation.study import changed

OLD = {"name": "model", "version": "1", "calls": CALLS | {"columns": {"G": "old"}}}
COMPARISON = changed(
    CLINICAL,
    {"kind": "comparison", "baselines": {"cleared": OLD}} | criteria({"metric": "quadratic_kappa", "margin": 0.1}),
)
PRECISION = changed(
    CLINICAL,
    {
        "kind": "precision",
        "cases": None,
        "biomarkers.G.reference": None,
        "factors": ["lab"],
        "device.calls.slide": "scan",
    }
    | criteria({"metric": "quadratic_kappa", "at_least": 0.6}),
)


def scans(noise=0.15, shares=(0.3, 0.3, 0.25, 0.15)):
    """Two scans of each case at each of two labs."""
    cases, random = table(80, shares=shares), np.random.default_rng(0)
    frame = pd.concat([cases.assign(scan=cases.id + f"-{n}", lab="AABB"[n]) for n in range(4)], ignore_index=True)
    score = frame.score + random.normal(0, noise, len(frame))
    return frame.assign(score=score, call=np.rint(score).clip(0, 3).astype(int))


def test_a_comparison_judges_the_paired_difference(tmp_path):
    frame = table(400)
    results = run(tmp_path, frame=frame, base=COMPARISON)
    new, old = (sklearn.cohen_kappa_score(frame.grade, frame[c], weights="quadratic") for c in ("call", "old"))
    assert results.passed
    assert results.criteria[0].estimate.value == pytest.approx(new - old)
    assert len(results.biomarkers["G"].baselines["cleared"].changes) == (frame.call != frame.old).sum()
    assert not run(tmp_path / "worse", frame=frame.assign(call=table(400, 1.2).call), base=COMPARISON).passed


def test_a_baseline_with_one_score_is_not_given_the_candidates_probabilities(tmp_path):
    frame = table().assign(score=table(noise=2).score)
    baseline = {"baselines.cleared.calls": None, "baselines.cleared.scores": SCORE}
    line = criteria({"metric": "auc", "from_level": "2+", "margin": 0.05})
    results = run(tmp_path, BY_SCORE | BY_PROBABILITIES | baseline | line, frame, COMPARISON)
    paired = results.biomarkers["G"].baselines["cleared"].differences["auc:from_level=2+"]
    assert paired.second.value == pytest.approx(sklearn.roc_auc_score(frame.grade.isin(["2+", "3+"]), frame.score))


def test_a_candidate_that_drops_a_level_or_guesses_fails_within_its_margin(tmp_path):
    frame = table(1000)
    wide = criteria({"metric": "accuracy", "margin": 0.2})
    dropped = run(tmp_path / "a", wide, frame.assign(call=frame.call.replace("3+", "2+")), COMPARISON)
    guesses = frame.assign(call=table(1000, seed=1).call, old=table(1000, seed=2).call)
    guessed = run(tmp_path / "b", wide, guesses, COMPARISON)
    assert dropped.criteria[0].passed
    assert guessed.criteria[0].passed
    assert "level-never-called" in codes(dropped, "fail")
    assert "levels-no-better-than-chance" in codes(guessed, "fail")


def test_a_level_that_is_traded_away_fails_unless_a_criterion_judges_it(tmp_path):
    frame = table(1000)
    frame.loc[(frame.call == "3+") & (frame.index % 2 == 0), "call"] = "2+"
    overall, own = {"metric": "quadratic_kappa", "margin": 0.1}, {"metric": "sensitivity", "level": 3, "margin": 0.6}
    assert codes(run(tmp_path / "a", criteria(overall), frame, COMPARISON), "fail") == {"level-regressed"}
    assert run(tmp_path / "b", criteria(overall, own), frame, COMPARISON).passed


def test_too_few_cases_for_a_margin_are_pointed_out(tmp_path):
    narrow = criteria({"metric": "quadratic_kappa", "margin": 0.02})
    assert "too-few-for-margin" in codes(run(tmp_path, narrow, base=COMPARISON))


def test_precision_counts_every_pair_of_scans(tmp_path):
    frame = scans()
    pairs = frame.merge(frame, on="id").query("scan_x != scan_y and lab_x != lab_y")
    lines = criteria(
        {"metric": "quadratic_kappa", "across": "lab", "at_least": 0.6},
        {"metric": "agreement", "across": "lab", "at_least": 0.6},
        {"metric": "positive_agreement", "from_level": "2+", "across": "lab", "at_least": 0.6},
    )
    results = run(tmp_path, lines, frame, PRECISION)
    assert results.passed
    assert [line.estimate.value for line in results.criteria] == pytest.approx(
        [
            sklearn.cohen_kappa_score(pairs.call_x, pairs.call_y, weights="quadratic"),
            (pairs.call_x == pairs.call_y).mean(),
            (pairs.call_y[pairs.call_x >= 2] >= 2).mean(),
        ]
    )


def test_a_constant_device_is_not_precise(tmp_path):
    results = run(tmp_path, criteria({"metric": "agreement", "at_least": 0.9}), scans().assign(call=1), PRECISION)
    assert results.criteria[0].passed
    assert codes(results, "fail") == {"one-level-among-scans"}


@pytest.mark.parametrize("kind", ["clinical", "comparison", "precision"])
def test_a_report_shows_both_types_and_keeps_levels_as_text(tmp_path, kind):
    base = {"clinical": CLINICAL, "comparison": COMPARISON, "precision": PRECISION}[kind]
    frame = scans() if kind == "precision" else table()
    names = {"0": "<b>none", "1": "$x$", "2": "_two", "3": "=three"}
    for column in ("grade", "call", "old"):
        frame[f"{column}_type"] = frame[column].astype(str).str[0].map(names)
    nominal = {"type": "nominal", "levels": list(names.values())} | (
        {} if kind == "precision" else {"reference": "grade_type"}
    )
    limit = {"margin": 0.2} if kind == "comparison" else {"at_least": 0.3}
    changes = {"biomarkers.T": nominal, "device.calls.columns.T": "call_type"}
    changes |= {"acceptance": [*base["acceptance"], {"id": "T", "biomarker": "T", "metric": "kappa", **limit}]}
    changes |= {"clinical": {"subgroups": {"lab": {"column": "lab"}}}, "precision": {}}.get(
        kind, {"baselines.cleared.calls.columns.T": "old_type"}
    )
    assert validation.run(write(tmp_path, changes, frame, base), tmp_path / "record", report=False).passed
    assert greyzone("report", tmp_path / "record", "--out", tmp_path / "report.html")[0] == 0
    html = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;none" in html
    assert "<b>none" not in html
    assert "Quadratic kappa" in html
