import json
from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats import inter_rater

from validation.stats.readers.agreement import (
    between_reader_icc,
    device_among_readers,
    fleiss_kappa,
    pairwise_agreement,
    specific_agreement,
    unanimous,
)
from validation.stats.readers.jackknife import Patients
from validation.stats.readers.means import reader_difference, reader_mean
from validation.stats.readers.metrics import reader_rates

# Shrout and Fleiss (1979), table 2: four judges rate six targets, and ICC(2,1) is 0.29.
JUDGES = np.array([[9, 6, 8, 7, 10, 6], [2, 1, 4, 1, 5, 2], [5, 3, 6, 2, 6, 4], [8, 2, 8, 6, 9, 7]], dtype=float)


def apart(reads):
    return Patients.named(np.arange(reads.shape[1]))


def value(results):
    return reader_mean(results, 0.95).estimate.value


def graded(readers, cases, missing=0.0):
    random = np.random.default_rng(3)
    calls = np.clip(random.integers(3, size=cases) + random.normal(0, 0.6, (readers, cases)).round(), 0, 2)
    return np.where(random.random(calls.shape) < missing, np.nan, calls)


def test_nottingham_grades_give_the_results_of_r(data):
    expected = json.loads((data / "reference" / "studies.json").read_text())["studies"]["nottingham"]["expected"]
    calls = pd.read_csv(data / "studies" / "nottingham_grades.csv", header=None).to_numpy(float).T - 1
    assert value(fleiss_kappa(calls, 3, apart(calls))) == pytest.approx(expected["fleiss_kappa"])
    assert value(pairwise_agreement(calls, 3, apart(calls))) == pytest.approx(expected["pairwise_agreement"])
    assert unanimous(calls) == (expected["all_agree"], expected["cases"])


def test_pathologists_all_agree_on_the_published_number_of_pdl1_cases(data):
    assert unanimous(pd.read_csv(data / "studies" / "pdl1_sp142.csv").to_numpy(float).T) == (26, 68)


def test_fleiss_kappa_is_that_of_statsmodels():
    calls = graded(5, 60)
    expected = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(calls.T)[0])
    assert value(fleiss_kappa(calls, 3, apart(calls))) == pytest.approx(expected)


def test_icc_is_the_published_one():
    assert value(between_reader_icc(JUDGES, apart(JUDGES))) == pytest.approx(0.2898, abs=5e-5)


def test_positive_agreement_of_two_readers():
    calls = np.array([[1, 1, 1, 0, 0, 0, 0], [1, 1, 0, 1, 1, 0, 0]], dtype=float)
    estimate = reader_mean(specific_agreement(calls, 2, 1, apart(calls)), 0.95).estimate
    assert (estimate.value, estimate.lower) == (pytest.approx(2 * 2 / (3 + 4)), None)


def plain_pairwise(calls):
    cases = [case[np.isfinite(case)] for case in calls.T]
    return np.mean([np.mean([a == b for a, b in combinations(case, 2)]) for case in cases if len(case) > 1])


def plain_icc(values):
    reader, case = np.nonzero(np.isfinite(values))
    squares, same_case = np.subtract.outer(values[reader, case], values[reader, case]) ** 2, case == case[:, None]
    two_readers = reader != reader[:, None]
    return 1 - squares[two_readers & same_case].mean() / squares[two_readers & ~same_case].mean()


def plain_device_less_readers(device, calls):
    both = np.isfinite(calls[:, None] + calls)
    pairs = permutations(range(len(calls)), 2)
    return np.mean([((device == calls[a]) * 1 - (calls[b] == calls[a]))[both[a, b]].mean() for a, b in pairs])


@pytest.mark.parametrize(
    ("fast", "plain"),
    [(lambda calls, patients: pairwise_agreement(calls, 3, patients), plain_pairwise), (between_reader_icc, plain_icc)],
)
def test_readers_and_patients_are_left_out_exactly_where_reads_are_missing(fast, plain):
    calls, patient = graded(6, 24, missing=0.2), np.arange(24) // 2
    calls[:2] = graded(6, 24)[:2]  # Every case has a pair of readers.
    found = fast(calls, Patients.named(patient))
    without_reader = np.array([plain(np.delete(calls, reader, axis=0)) for reader in range(6)])
    without_patient = np.array([plain(calls[:, patient != each]) for each in range(12)])
    assert found.values == pytest.approx(plain(calls) + 5 * (without_reader.mean() - without_reader))
    assert (found.moves.mean(axis=0) ** 2).sum() == pytest.approx(11 * without_patient.var())


def test_the_device_takes_a_readers_place_in_every_pair():
    every = graded(6, 40, missing=0.2)
    device, calls, patients = np.nan_to_num(every[0]), every[1:], apart(every)

    def accuracy(reference, reads):
        return reader_rates(reads == reference, np.isfinite(reads + reference), patients)

    with_device, with_reader = device_among_readers(accuracy, device, calls, patients)
    whole = plain_device_less_readers(device, calls)
    without = np.array([plain_device_less_readers(device, np.delete(calls, reader, axis=0)) for reader in range(5)])
    assert reader_difference(with_device, with_reader, 0.95).estimate.value == pytest.approx(whole)
    assert with_device.values - with_reader.values == pytest.approx(whole + 4 * (without.mean() - without))


@pytest.mark.parametrize("calls", [np.ones((4, 10)), graded(1, 10), np.where(np.eye(4), 1, np.nan)])
def test_kappa_and_icc_are_undefined_without_variation_or_pairs(calls):
    for results in (fleiss_kappa(calls, 3, apart(calls)), between_reader_icc(calls, apart(calls))):
        estimate = reader_mean(results, 0.95).estimate
        assert estimate.value is None
        assert estimate.reason
