"""An arm at the margin must pass at most 3.5% of the time, and planned power must be within 0.05 of the real one."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tests.validation.stats.readers.reader_models import Design, binary, following, passes, planned, roe_metz
from validation.stats.readers.jackknife import AREA
from validation.stats.readers.means import reader_difference
from validation.stats.readers.power import ReaderPlan, ReaderVariances

VAN_DYKE = ReaderVariances(reader=0.0004008, case=0.02395, read=0.07994)


@pytest.mark.parametrize(
    ("model", "design"),
    [
        (roe_metz("HH", 0.85, 0.80), Design(3, 100)),
        (binary("LH", 0.95, 0.90), Design(10, 80, "split")),
        (following(0.8, 0.95, 0.90), Design(8, 80, "clustered")),
    ],
)
def test_an_arm_at_the_margin_seldom_passes(model, design):
    assert max(passes(model, design, 600)) <= 0.035


def test_planned_power_is_the_simulated_one():
    model, design = binary("HL", 0.75, 0.85), Design(6, 300, "split")
    assert planned(model, design).power(6, 300) == pytest.approx(passes(model, design, 600, margin=0)[0], abs=0.05)


def test_van_dyke_as_a_pilot_has_about_the_power_of_hillis_formula():
    between = (VAN_DYKE.reader + VAN_DYKE.read / 163) / 10
    variance = between + VAN_DYKE.case / 163
    freedom = 9 * (variance / between) ** 2
    expected = stats.nct.sf(stats.t.isf(0.025, freedom), freedom, 0.0438 / variance**0.5)
    plan = ReaderPlan(VAN_DYKE, 0.9408, 0.8970, 0, AREA, vouching=45 / 114)
    assert plan.power(10, 163) == pytest.approx(expected, abs=0.03)
    needed = plan.patients_needed(10)
    assert plan.power(10, needed - 1) < 0.8 <= plan.power(10, needed)
    assert plan.readers_needed(needed) == 10
    assert plan.patients_needed(3) is None
    assert replace(plan, test=0.89).readers_needed(500) is None


@pytest.mark.parametrize("each", [200, 100, 50])
def test_variances_come_back_from_the_uncertainty_that_they_give(each):
    seen = ReaderVariances.seen(VAN_DYKE.uncertainty(8, 200, each, 80), 200, each)
    assert seen.model_dump() == pytest.approx(VAN_DYKE.model_dump())


def test_the_textbook_interval_alone_would_be_too_liberal():
    (draw, control, test), random = following(0.8, 0.95, 0.90), np.random.default_rng(0)
    studies = (draw(random, Design(10, 40)) for _ in range(400))
    lower = [reader_difference(after, before, 0.95).textbook.lower for before, after in studies]
    assert np.mean(np.array(lower) >= test - control) > 0.1
