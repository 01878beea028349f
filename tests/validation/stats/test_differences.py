import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from tests.validation.stats import reference
from validation.stats.differences import Shift, group_difference, holm, score_shift


def test_holm_and_fisher_agree_with_r(data):
    for case, expected in reference.cases(data, "holm"):
        assert holm(case["p_values"]) == expected["adjusted"]
    for case, expected in reference.cases(data, "fisher_exact"):
        group, rest = case["table"]
        assert group_difference(group[0], sum(group), rest[0], sum(rest)) == expected["p_value"]


def test_holm_agrees_with_statsmodels():
    p_values = [0.04, 0.001, 0.7, 0.04, 0.011, 0.6, 0.01]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
    assert holm([]) == []


def test_fishers_tea_tasting():
    assert group_difference(3, 4, 1, 4) == pytest.approx(34 / 70)
    assert group_difference(0, 0, 1, 4) == 1


def test_samples_that_do_not_overlap_are_as_far_apart_as_can_be():
    shift = score_shift(np.array([1, 2, 9, np.nan]), np.array([10, 11, 12, 20, np.inf]))
    assert (shift.median_a, shift.median_b, shift.statistic, shift.p_value) == pytest.approx((2, 11.5, 1, 2 / 35))


def test_an_empty_sample_has_no_shift():
    assert score_shift(np.array([np.nan]), np.ones(2)) == Shift(median_a=None, median_b=1)
    assert score_shift(np.ones(2), np.array([])) == Shift(median_a=1, median_b=None)
