"""Ranks against brute force, and limits against simulation."""

import numpy as np
import pytest
from scipy import stats

from validation.stats.charts import ON_EVENTS, ON_VALUES, chance_of_difference, hazard, limit, sequential_ranks, watch


@pytest.mark.parametrize("distinct", [1, 2, 7, 1000])
@pytest.mark.parametrize("before", [0, 30])
def test_ranks_are_those_of_counting(distinct, before):
    rng = np.random.default_rng(distinct)
    values, luck = rng.integers(distinct, size=200) - 3.5, rng.random(200 - before)
    counted = [
        ((values[:n] < values[n]).sum() + luck[n - before] * (values[: n + 1] == values[n]).sum()) / (n + 1)
        for n in range(before, 200)
    ]
    assert sequential_ranks(values[:before], values[before:], luck) == pytest.approx(counted)


def test_ranks_of_tied_values_are_uniform_and_unrelated():
    rng = np.random.default_rng(0)
    ranks = sequential_ranks(rng.poisson(1, 5).astype(float), rng.poisson(1, 20_000).astype(float), rng.random(20_000))
    assert stats.kstest(ranks, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(ranks[1:], ranks[:-1])[0, 1]) < 0.02


@pytest.mark.parametrize("bet", [ON_VALUES[0], ON_VALUES[4], ON_VALUES[6], ON_EVENTS[0], ON_EVENTS[-1]])
def test_a_limit_is_passed_as_often_as_computed(bet):
    highest, rng = limit(bet, 0.001), np.random.default_rng(1)
    sums = np.cumsum(rng.choice(bet.points, (4000, 600)), axis=1)
    passed = np.maximum.accumulate(sums - np.minimum(np.minimum.accumulate(sums, axis=1), 0), axis=1) > highest
    late = passed[~passed[:, 199], -1]
    assert hazard(bet, highest) <= 0.001 < hazard(bet, highest - 1)
    assert late.mean() == pytest.approx(1 - (1 - hazard(bet, highest)) ** 400, abs=0.025)
    assert passed[:, 199].mean() <= 200 * 0.001


def test_limits_rise_steadily_down_to_the_rarest_false_alarm():
    """A tenth of the risk takes ln 10 more, which is 46 points."""
    steps = np.diff([limit(ON_VALUES[0], 10.0**-power) for power in range(5, 16, 2)])
    assert steps == pytest.approx(92, abs=3)


def test_no_event_raises_no_alarm_however_the_ties_fall():
    course = watch(np.zeros(100), np.zeros(500), np.full(500, 0.999), 0.01, events=True)
    assert course.evidence.max() == 0


@pytest.mark.parametrize(
    ("change", "mean", "sd"), [("higher", 1.5, 1), ("lower", -1.5, 1), ("wider", 0, 3), ("narrower", 0, 0.2)]
)
def test_a_change_is_named_and_dated_and_later_values_alter_nothing(change, mean, sd):
    rng = np.random.default_rng(2)
    before, luck = rng.normal(size=500), rng.random(400)
    values = np.concatenate([rng.normal(size=200), rng.normal(mean, sd, 200)])
    whole = watch(before, values, luck, 3e-5, events=False)
    first = whole.crossings[0]
    assert (first.change, 200 < first.at < 240, abs(first.onset - 200) < 15) == (change, True, True)
    assert [each.change for each in whole.crossings].count(change) == 1
    short = watch(before, values[: first.at + 1], luck[: first.at + 1], 3e-5, events=False)
    assert short.crossings[0] == first and (short.evidence == whole.evidence[: first.at + 1]).all()


def test_one_look_at_all_values_is_a_little_more_careful_than_the_exact_tests():
    rng = np.random.default_rng(3)
    before, values = rng.normal(size=400), rng.normal(0.3, size=300)
    exact = stats.ks_2samp(before, values).pvalue
    assert exact <= chance_of_difference(before, values, events=False) < 1.5 * exact < 0.05
    before, values = (before > 1.8) * 1.0, (values > 1.8) * 1.0
    exact = stats.fisher_exact([[values.sum(), 300 - values.sum()], [before.sum(), 400 - before.sum()]], "greater")
    assert exact.pvalue <= chance_of_difference(before, values, events=True) < 1.5 * exact.pvalue
    assert chance_of_difference(np.zeros(50), np.zeros(50), events=True) == 1
