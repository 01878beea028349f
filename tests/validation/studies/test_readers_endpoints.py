"""Grades, classes and measurements in a reader study, against scikit-learn."""

import numpy as np
import pytest
from sklearn import metrics

from tests.validation.studies.reader_studies import criterion, failing, run_readers, synthetic_reads

READS = synthetic_reads(cases=200)
TRUE = np.tile(np.random.default_rng(1).uniform(10, 90, 200).round(), 12)
ERRORS = np.random.default_rng(2).normal(size=len(READS)) * np.where(READS["arm"] == "aided", 6, 10)
MEASURED = READS.assign(truth=TRUE, call=(TRUE + ERRORS).round().clip(0, 100), model=TRUE + 7 * np.sin(TRUE))
GRADED = MEASURED.assign(
    **{column: np.digitize(MEASURED[column], [30, 50, 70]) for column in ("truth", "call", "model")}
)
SECTIONS = {
    "continuous": ({}, "scores", MEASURED),
    "ordinal": ({"levels": [0, 1, 2, 3]}, "calls", GRADED),
    "nominal": ({"levels": [0, 1, 2, 3]}, "calls", GRADED),
}
EXPECTED = {
    "continuous": [
        ({"metric": "mean_absolute_error"}, metrics.mean_absolute_error),
        ({"metric": "bias", "margin": 3}, lambda true, read: np.mean(read - true)),
        ({"metric": "within", "tolerance": 10}, lambda true, read: np.mean(abs(read - true) <= 10)),
        ({"metric": "sensitivity", "at": 50}, lambda true, read: metrics.recall_score(true >= 50, read >= 50)),
        ({"metric": "auc", "at": 50}, lambda true, read: metrics.roc_auc_score(true >= 50, read)),
    ],
    "ordinal": [
        ({"metric": "quadratic_kappa"}, lambda *pair: metrics.cohen_kappa_score(*pair, weights="quadratic")),
        ({"metric": "overgrading"}, lambda true, read: np.mean(read > true)),
        ({"metric": "npv", "from_level": 2}, lambda true, read: metrics.precision_score(true < 2, read < 2)),
    ],
    "nominal": [
        ({"metric": "balanced_accuracy"}, metrics.balanced_accuracy_score),
        ({"metric": "kappa"}, metrics.cohen_kappa_score),
        ({"metric": "ppv", "level": 1}, lambda true, read: metrics.precision_score(true == 1, read == 1)),
    ],
}


def of_type(name):
    section, answers, reads = SECTIONS[name]
    table = {"file": "reads.csv", "id": "case", "columns": {"ER": "model"}}
    biomarker = {"type": name, "reference": "truth", **section}
    given = {"reads.calls": None, f"reads.{answers}": {"ER": "call"}, f"device.{answers}": table}
    return given | {"biomarkers.ER": biomarker}, reads


@pytest.mark.parametrize("name", SECTIONS)
def test_each_difference_is_that_of_the_readers_own_metrics(tmp_path, name):
    changes, reads = of_type(name)
    criteria = [{"id": line["metric"], "biomarker": "ER", "margin": 0.1, **line} for line, _ in EXPECTED[name]]
    run = run_readers(tmp_path, changes | {"acceptance": criteria}, reads, report=True)
    for line, (_, plain) in zip(run.results.criteria, EXPECTED[name], strict=True):
        own = reads.groupby(["arm", "reader"]).apply(lambda rows, plain=plain: plain(rows["truth"], rows["call"]))
        assert line.estimate.value == pytest.approx(own["aided"].mean() - own["alone"].mean()), line.id
    assert run.passed


def test_a_grade_that_moves_nearer_counts_as_towards_the_reference_and_another_class_does_not(tmp_path):
    pairs = GRADED.pivot(index=["case", "reader", "truth"], columns="arm", values="call").reset_index()
    before, after = (abs(pairs[arm] - pairs["truth"]) for arm in ("alone", "aided"))
    for name, nearer in (("ordinal", after < before), ("nominal", (after == 0) & (before > 0))):
        changes = run_readers(tmp_path / name, *of_type(name)).results.biomarkers["ER"].changes
        assert sum(each.towards for each in changes.values()) == nearer.sum()


@pytest.mark.parametrize(("name", "metric"), [("continuous", "icc"), ("ordinal", "accuracy")])
def test_a_median_panel_is_the_reference_and_its_member_is_found_among_the_readers(tmp_path, name, metric):
    changes, reads = of_type(name)
    own = reads[(reads["reader"] == "r1") & (reads["arm"] == "alone")].set_index("case")["call"]
    reads = reads.assign(expert=reads["case"].map(own))
    panel = {"columns": ["truth", "expert", "third"], "by": "median"}
    changes |= {"biomarkers.ER.reference": None, "biomarkers.ER.panel": panel} | criterion(metric, margin=0.1)
    run = run_readers(tmp_path, changes, reads.assign(third=reads["truth"]))
    plain = run_readers(tmp_path / "plain", of_type(name)[0] | criterion(metric, margin=0.1), reads)
    assert run.results.criteria == plain.results.criteria
    assert failing(run) == {"reader-like-reference"}
