"""A device exactly at a limit must pass at most 3.5% of the time, where 2.5% is nominal."""

import pytest

from tests.validation.stats import simulations as simulate
from validation.stats.paired import tango_lower

TOLERATED = 0.035


@pytest.mark.parametrize("sizes", simulate.SET_SIZES)
def test_rates(sizes):
    for chances in simulate.CALL_CHANCES:
        assert max(simulate.rate_passes(sizes, chances, 3000).values()) <= TOLERATED


@pytest.mark.parametrize("sizes", simulate.SET_SIZES)
@pytest.mark.parametrize(("shape", "area"), [("normal", 0.8), ("exponential", 0.9), ("lost positives", 0.95)])
def test_auc(sizes, shape, area):
    assert simulate.auc_passes(sizes, shape, area, 2000) <= TOLERATED


def test_predictive_values_at_another_prevalence():
    assert simulate.prevalence_passes((32, 189), simulate.CALL_CHANCES[0], 0.5, 1000) <= TOLERATED


@pytest.mark.parametrize(("cases", "margin"), [(4, 0.5), (7, 0.3), (9, 0.3), (20, 0.15), (32, 0.1), (68, 0.05)])
def test_rate_difference(cases, margin):
    assert simulate.rate_difference_passes(cases, margin) <= TOLERATED


def test_tango_alone_would_be_too_liberal():
    assert simulate.rate_difference_passes(7, 0.3, lambda *counts: tango_lower(*counts, 0.95)) > 0.05


@pytest.mark.parametrize("cases", [20, 100])
@pytest.mark.parametrize("chances", simulate.ROLE_CHANCES.values(), ids=simulate.ROLE_CHANCES)
def test_accuracy_difference(cases, chances):
    assert simulate.accuracy_difference_passes(cases, chances, 500) <= TOLERATED


@pytest.mark.parametrize(
    ("sizes", "change", "area", "margin"),
    [
        ((20, 20), "lost positives", 0.99, 0.2),
        ((20, 20), "similar", 0.99, 0.05),
        ((100, 100), "lost negatives", 0.99, 0.05),
        ((288, 68), "unrelated", 0.9, 0.1),
    ],
)
def test_auc_difference(sizes, change, area, margin):
    assert simulate.auc_difference_passes(sizes, change, area, margin, 1500) <= TOLERATED


def test_clustered_intervals():
    assert simulate.clustered_proportion_passes(30, 0.9, 0.5, 1500) <= TOLERATED
    assert simulate.clustered_auc_passes(40, 0.7, 1500) <= TOLERATED
    assert simulate.sd_passes(30, 2, 1500) <= TOLERATED


@pytest.mark.parametrize("setting", simulate.THRESHOLD_SETS.values(), ids=simulate.THRESHOLD_SETS)
def test_guaranteed_thresholds_keep_their_promise(setting):
    broken, _ = simulate.broken_promises(*setting, repeats=200, confidence=0.9)
    assert broken <= 0.1


def test_guaranteed_thresholds_still_call_most_cases_where_empirical_ones_break_the_promise():
    setting = simulate.THRESHOLD_SETS["balanced, large"]
    broken, empirical_trr = simulate.broken_promises(*setting, repeats=50)
    _, guaranteed_trr = simulate.broken_promises(*setting, repeats=50, confidence=0.95)
    assert broken > 0.3
    assert guaranteed_trr > 0.85 * empirical_trr
