import pytest

from validation.analysis.criteria import judge_throughout, judge_weakest
from validation.analysis.results import Results
from validation.protocol.criteria import Limit
from validation.stats.estimate import Estimate

LOW, HIGH = Estimate(value=0.2, lower=0.1, upper=0.3), Estimate(value=0.8, lower=0.7, upper=0.9)


def limit(**side):
    return Limit(id="A", biomarker="ER", metric="accuracy", **side)


@pytest.mark.parametrize(("side", "worst"), [("at_least", "low"), ("at_most", "high")])
def test_the_worst_subject_decides(side, worst):
    line = judge_weakest(limit(**{side: 0.5}), {"low": LOW, "high": HIGH})
    assert (line.passed, line.subject) == (False, f"{worst} (the worst of 2)")


def test_an_undefined_estimate_is_worse_than_any_other():
    assert not judge_weakest(limit(at_least=0), {"low": LOW, "none": Estimate(reason="no cases")}).passed


def test_a_single_subject_is_just_named():
    line = judge_weakest(limit(at_least=0.5), {"high": HIGH})
    assert (line.passed, line.subject) == (True, "high")


@pytest.mark.parametrize(("estimate", "passed"), [(HIGH, True), (LOW, False)])
def test_the_line_decides_the_study(estimate, passed):
    results = Results(kind="comparison", protocol="P", criteria=[judge_weakest(limit(at_least=0.5), {"a": estimate})])
    assert (results.passed, results.synthetic) == (passed, False)


def test_a_criterion_that_many_groups_miss_names_four():
    line = judge_throughout(limit(at_least=0.5), HIGH, {"lab": dict.fromkeys("ABCDEF", LOW)})
    assert line.reason == "not met in lab A, lab B, lab C, lab D and 2 more"
