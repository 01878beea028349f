import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import roc_auc_score

from tests.validation.stats.simulations import labels
from validation.stats.auc import auc
from validation.stats.clustered import clustered_auc, clustered_proportion, pooled_proportion
from validation.stats.estimate import Estimate, Intervals, proportion

EXACT = Intervals()
POSITIVE = labels(40, 40)
SCORES = np.random.default_rng(0).normal(size=80) + POSITIVE


def limits(estimate):
    return estimate.lower, estimate.value, estimate.upper


@pytest.mark.parametrize("hits", [0, 1, 13, 20])
@pytest.mark.parametrize("copies", [1, 50])
def test_copies_of_a_case_add_nothing_to_a_proportion(hits, copies):
    found = clustered_proportion(labels(hits, 20 - hits).repeat(copies), np.arange(20).repeat(copies), EXACT)
    assert limits(found) == pytest.approx(limits(proportion(hits, 20, EXACT)))
    assert (found.numerator, found.denominator) == (hits * copies, 20 * copies)


def test_many_unrelated_observations_are_worth_nearly_their_number_but_no_more():
    found, plain = pooled_proportion(np.ones(500), np.full(500, 2), EXACT), proportion(500, 1000, EXACT)
    assert limits(found) == pytest.approx(limits(plain))


def test_the_design_effect_comes_from_the_clusters_and_one_more_against_the_limit():
    hits, sizes = np.array([9, 2, 28, 5, 0]), np.array([10, 10, 30, 10, 0])
    found = pooled_proportion(hits, sizes, EXACT)

    def effective(added):
        all_hits, all_sizes = np.append(hits, added), np.append(sizes, 20)
        share = all_hits.sum() / 80
        return 60 / (np.sum((all_hits - share * all_sizes) ** 2) / (80 * share * (1 - share)))

    share, below, above = 44 / 60, effective(0), effective(20)
    assert found.lower == pytest.approx(stats.beta.ppf(0.025, share * below, (1 - share) * below + 1))
    assert found.upper == pytest.approx(stats.beta.ppf(0.975, share * above + 1, (1 - share) * above))


def test_no_observations_give_no_proportion():
    assert clustered_proportion(POSITIVE[:0], SCORES[:0], EXACT) == Estimate(
        numerator=0, denominator=0, reason="no cases"
    )


def test_copies_of_a_case_add_nothing_to_an_auc():
    found = clustered_auc(POSITIVE.repeat(30), SCORES.repeat(30), np.arange(80).astype(str).repeat(30), 0.95)
    assert limits(found) == pytest.approx(limits(auc(POSITIVE, SCORES, 0.95)), abs=0.005)


def test_the_auc_of_clusters_with_both_classes_has_obuchowskis_variance():
    cluster = np.arange(80) % 40
    wins = SCORES[:40, None] > SCORES[40:]
    area, by_positive, by_negative = roc_auc_score(POSITIVE, SCORES), wins.mean(axis=1), wins.mean(axis=0)
    error = np.sqrt(np.cov(by_positive, by_negative).sum() / 40) / (area * (1 - area))
    lower, upper = special.expit(stats.t.interval(0.9, 39, special.logit(area), error))
    found = clustered_auc(np.append(POSITIVE, True), np.append(SCORES, np.nan), np.append(cluster, 99), 0.9)
    assert limits(found) == pytest.approx((lower, area, upper))


def test_too_few_clusters_give_no_value_or_no_interval():
    assert clustered_auc(POSITIVE[:40], SCORES[:40], np.arange(40), 0.95).value is None
    for lone in (POSITIVE, ~POSITIVE):
        assert clustered_auc(POSITIVE, SCORES, np.where(lone, -1, np.arange(80)), 0.95).lower is None
