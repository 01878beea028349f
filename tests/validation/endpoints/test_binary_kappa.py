import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from device.errors import InputError
from tests.validation.study import GATE, run_study, synthetic_tables, write_study
from validation.workflow.check import check

KAPPA = {"acceptance": [{"id": "K", "biomarker": "ER", "metric": "kappa", "at_least": 0.6}]}


def expected_kappa(negative, positive):
    cases, scores = synthetic_tables()
    truth, score = np.array([case["er"] == "pos" for case in cases]), np.array([row["p"] for row in scores])
    definite = (score <= negative) | (score >= positive)
    return cohen_kappa_score(truth[definite], score[definite] >= positive)


def test_kappa_is_over_the_definite_calls(tmp_path):
    (line,) = run_study(tmp_path, KAPPA).results.criteria
    assert line.passed
    assert line.estimate.value == pytest.approx(expected_kappa(0.3, 0.7))


def test_a_comparison_takes_a_margin_on_kappa(tmp_path):
    baseline = GATE["device"] | {"version": "0", "thresholds": {"ER": {"negative": 0.49, "positive": 0.5}}}
    line = {"id": "K", "biomarker": "ER", "metric": "kappa", "margin": 0.1}
    changes = {"kind": "comparison", "baselines": {"old": baseline}, "acceptance": [line]}
    (found,) = run_study(tmp_path, changes).results.criteria
    assert found.estimate.value == pytest.approx(expected_kappa(0.3, 0.7) - expected_kappa(0.49, 0.5))


def test_check_gives_the_kappa_that_sensitivity_and_specificity_imply(tmp_path):
    expected = {"biomarkers.ER.expected": {"trr": 1, "sensitivity": 0.9, "specificity": 0.9}}
    listings = {each.title: each for each in check(write_study(tmp_path, KAPPA | expected)).listings}
    (row,) = listings["Power, on the whole test set"].rows
    truth, calls = np.repeat([1, 1, 0, 0], [18, 2, 9, 1]), np.repeat([1, 0, 0, 1], [18, 2, 9, 1])
    assert float(row[3]) == pytest.approx(cohen_kappa_score(truth, calls), abs=1e-3)


def test_a_negative_only_biomarker_has_no_kappa(tmp_path):
    one_sided = {"biomarkers.ER.calls": "negative-only", "biomarkers.ER.thresholds": {"negative": 0.3}}
    with pytest.raises(InputError, match="negative-only, so it has no kappa"):
        run_study(tmp_path, KAPPA | one_sided)
