"""Obuchowski and Rockette's method against R, against its textbook formulas, and against brute force."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score, roc_auc_score

from validation.stats.readers.jackknife import DISTANCE, Patients
from validation.stats.readers.means import each_reader, reader_difference, reader_mean
from validation.stats.readers.metrics import (
    reader_aucs,
    reader_averages,
    reader_balanced_accuracies,
    reader_concordances,
    reader_iccs,
    reader_kappas,
    reader_rates,
)

LINEAR = np.abs(np.subtract.outer(np.arange(3.0), np.arange(3.0)))


def apart(cases):
    return Patients.named(np.arange(cases))


def rates(hits):
    return reader_rates(hits == 1, np.isfinite(hits), apart(hits.shape[1]))


def arms(data, file, arm, names, read, truth):
    table = pd.read_csv(data / "studies" / file)
    reads = [table[table[arm] == name].pivot(index="reader", columns="case", values=read) for name in names]
    return table.groupby("case")[truth].first().to_numpy(), [each.to_numpy(float) for each in reads]


@pytest.mark.parametrize("study", ["vandyke_auc", "vandyke_sensitivity", "gleason"])
def test_published_studies_give_the_results_of_r(data, study):
    expected = json.loads((data / "reference" / "studies.json").read_text())["studies"][study]["expected"]
    if study == "gleason":
        truth, reads = arms(
            data, "gleason_reads.csv", "modality", ("unassisted", "assisted"), "grade_group", "reference"
        )
        control, test = (rates(arm == truth) for arm in reads)
    else:
        truth, reads = arms(data, "vandyke_reads.csv", "treatment", (1, 2), "rating", "truth")
        positive, patients = np.tile(truth == 1, (5, 1)), apart(114)
        control, test = (
            reader_aucs(truth == 1, arm, patients) if "auc" in study else reader_rates(arm >= 3, positive, patients)
            for arm in reads
        )
    found = reader_difference(test, control, 0.95)
    assert (found.readers, found.patients) == (expected["readers"], expected["cases"])
    assert reader_mean(control, 0.95).estimate.value == pytest.approx(expected["first_arm"])
    assert reader_mean(test, 0.95).estimate.value == pytest.approx(expected["second_arm"])
    assert (found.standard_error, found.degrees_of_freedom) == pytest.approx((expected["se"], expected["df"]))
    assert found.textbook.model_dump(exclude_none=True) == pytest.approx(expected["difference"])
    assert found.textbook.lower - 0.001 < found.estimate.lower <= found.textbook.lower + 1e-12
    assert found.estimate.upper >= found.textbook.upper - 1e-12


def icc(x, y):
    table = np.column_stack([x, y])
    rows, columns = 2 * table.mean(axis=1).var(ddof=1), len(x) * table.mean(axis=0).var(ddof=1)
    error = (x - y).var(ddof=1) / 2
    return (rows - error) / (rows + error + 2 * (columns - error) / len(x))


def concordance(x, y):
    return 1 - np.mean((x - y) ** 2) / (x.var() + y.var() + (x.mean() - y.mean()) ** 2)


METRICS = {
    "auc": (lambda x, y, p: reader_aucs(x > 0, y, p), lambda x, y: roc_auc_score(x > 0, y)),
    "accuracy": (lambda x, y, p: reader_rates(x == y, np.isfinite(y), p), lambda x, y: np.mean(x == y)),
    "balanced": (lambda x, y, p: reader_balanced_accuracies(x, y, 3, p), balanced_accuracy_score),
    "kappa": (lambda x, y, p: reader_kappas(x, y, LINEAR, p), lambda x, y: cohen_kappa_score(x, y, weights="linear")),
    "error": (lambda x, y, p: reader_averages(abs(x - y), DISTANCE, p), lambda x, y: np.mean(abs(x - y))),
    "icc": (reader_iccs, icc),
    "icc in a large unit": (lambda x, y, p: reader_iccs(1e9 + x, 1e9 + y, p), icc),
    "concordance in a small unit": (lambda x, y, p: reader_concordances(x * 1e-9, y * 1e-9, p), concordance),
}


@pytest.mark.parametrize(("fast", "plain"), METRICS.values(), ids=METRICS)
def test_the_jackknife_is_that_of_leaving_out_each_patient(fast, plain):
    random = np.random.default_rng(1)
    truth, patient = random.integers(3, size=40).astype(float), random.integers(15, size=40)
    reads = np.clip(truth + random.integers(-1, 2, size=(2, 40)), 0, 2)
    reads[random.random(reads.shape) < 0.3] = np.nan
    found = fast(truth, reads, Patients.named(patient))
    for row, value, moves, counted in zip(reads, found.values, found.moves, found.counted, strict=True):
        read = np.isfinite(row)
        kept = [read & (patient != each) for each in np.unique(patient[read])]
        without = np.array([plain(truth[cases], row[cases]) for cases in kept])
        assert value == pytest.approx(plain(truth[read], row[read]))
        assert moves[counted] == pytest.approx((without.mean() - without) * np.sqrt(1 - 1 / len(kept)))
        assert not moves[~counted].any()


def noisy(readers, cases, seed=0):
    random = np.random.default_rng(seed)
    return (random.random((readers, cases)) + random.random(cases) < 1.2).astype(float)


def test_one_arm_has_the_textbook_variance():
    hits = noisy(6, 50)
    covariance = np.cov(hits)[np.triu_indices(6, 1)].mean() / 50
    between = hits.mean(axis=1).var(ddof=1) / 6
    found = reader_mean(rates(hits), 0.95)
    assert found.standard_error**2 == pytest.approx(between + covariance)
    assert found.degrees_of_freedom == pytest.approx(5 * (1 + covariance / between) ** 2)


def test_readers_with_cases_of_their_own_give_the_paired_t_test():
    own = np.where(np.arange(120) % 6 == np.arange(6)[:, None], 1, np.nan)
    control, test = noisy(6, 120) * own, noisy(6, 120, seed=1) * own
    expected = stats.ttest_rel(np.nanmean(test, axis=1), np.nanmean(control, axis=1))
    found = reader_difference(rates(test), rates(control), 0.95)
    assert (found.p_value, found.degrees_of_freedom) == pytest.approx((expected.pvalue, 5))


def test_readers_of_one_arm_only_give_the_unpaired_standard_error():
    hits = noisy(7, 140) * np.where(np.arange(140) % 7 == np.arange(7)[:, None], 1, np.nan)
    in_test = np.arange(7)[:, None] < 4
    found = reader_difference(rates(np.where(in_test, hits, np.nan)), rates(np.where(in_test, np.nan, hits)), 0.95)
    means = np.nanmean(hits, axis=1)
    assert found.estimate.value / found.standard_error == pytest.approx(
        stats.ttest_ind(means[:4], means[4:], equal_var=False).statistic
    )
    assert found.readers == 3


def test_copies_of_a_case_add_nothing_within_a_patient():
    control, test = noisy(5, 40), noisy(5, 40, seed=1)
    patients, every = Patients.named(np.repeat(np.arange(40), 3)), np.ones((5, 120), dtype=bool)
    copied = reader_difference(*(reader_rates(np.repeat(x, 3, 1) == 1, every, patients) for x in (test, control)), 0.95)
    once = reader_difference(rates(test), rates(control), 0.95)
    assert copied.estimate.model_dump() == pytest.approx(once.estimate.model_dump())


def test_swapping_the_arms_mirrors_the_interval():
    control, test = rates(noisy(5, 60)), rates(np.maximum(noisy(5, 60), noisy(5, 60, seed=1)))
    forth, back = reader_difference(test, control, 0.95).estimate, reader_difference(control, test, 0.95).estimate
    assert (forth.lower, forth.upper) == pytest.approx((-back.upper, -back.lower))


def test_flawless_readers_vouch_only_for_the_cases_that_they_read():
    flawless = rates(np.ones((20, 30)))
    exact = stats.binomtest(30, 30).proportion_ci().low
    difference = reader_difference(flawless, flawless, 0.95)
    assert reader_mean(flawless, 0.95).estimate.lower == pytest.approx(exact)
    assert each_reader(flawless, 0.95)[0].lower == pytest.approx(exact)
    assert difference.estimate.lower == pytest.approx(exact - 1)
    assert (difference.standard_error, difference.degrees_of_freedom, difference.p_value) == (0, None, None)


@pytest.mark.parametrize("misses", [1, 3, 10, 22])
def test_the_interval_of_one_reader_is_close_to_the_exact_one(misses):
    [found] = each_reader(rates((np.arange(45) >= misses)[None] * 1.0), 0.95)
    assert (found.lower, found.upper) == pytest.approx(stats.binomtest(45 - misses, 45).proportion_ci(), abs=0.03)


def test_what_is_undefined_has_a_reason():
    assert reader_mean(rates(np.full((3, 10), np.nan)), 0.95).estimate.value is None
    assert reader_mean(reader_aucs(np.ones(10, dtype=bool), noisy(3, 10), apart(10)), 0.95).estimate.reason
    for hits in (noisy(1, 10), noisy(4, 1)):
        estimate = reader_mean(rates(hits), 0.95).estimate
        assert (estimate.value, estimate.lower, bool(estimate.reason)) == (pytest.approx(hits.mean()), None, True)


def test_each_reader_has_their_own_result():
    control, test = noisy(3, 200), noisy(3, 200, seed=1)
    test[2] = np.nan
    first, _, last = each_reader(rates(test), 0.95, less=rates(control))
    textbook = stats.ttest_rel(test[0], control[0]).confidence_interval()
    assert first.value == pytest.approx((test[0] - control[0]).mean())
    assert (first.lower, first.upper) == pytest.approx(textbook, abs=0.01)
    assert last.value is None
