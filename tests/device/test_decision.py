import math

import pytest
from pydantic import ValidationError

from device.decision import Call, Thresholds


def test_each_threshold_belongs_to_its_own_call():
    scores = [-5, 0.3, math.nextafter(0.3, 1), math.nextafter(0.7, 0), 0.7, 5]
    calls = Thresholds(negative=0.3, positive=0.7).calls(scores)
    assert calls.tolist() == ["negative"] * 2 + ["indeterminate"] * 2 + ["positive"] * 2


@pytest.mark.parametrize(
    ("edges", "calls"),
    [
        ({}, ["indeterminate", "indeterminate"]),
        ({"negative": 0}, ["negative", "indeterminate"]),
        ({"positive": 0}, ["indeterminate", "positive"]),
    ],
)
def test_a_side_without_a_threshold_calls_nobody(edges, calls):
    assert Thresholds(**edges).calls([-1e300, 1e300]).tolist() == calls


@pytest.mark.parametrize("score", [math.nan, math.inf, -math.inf, None])
def test_a_score_that_is_no_number_is_no_result(score):
    assert Thresholds(negative=0.3, positive=0.7).call(score) is Call.NO_RESULT


@pytest.mark.parametrize("edges", [(0.5, 0.5), (0.7, 0.3), (math.nan, 0.5), (0.5, math.inf)])
def test_thresholds_must_be_finite_and_in_order(edges):
    with pytest.raises(ValidationError):
        Thresholds(negative=edges[0], positive=edges[1])
