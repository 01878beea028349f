import pytest

import validation
from device.errors import InputError
from tests.validation.study import GATE, changed, read_rows, write_study
from validation.studies.starters import write_starter


def criterion(metric="agreement", **limit):
    return {"id": metric + limit.get("across", ""), "biomarker": "ER", "metric": metric, **limit}


PRECISION = changed(
    GATE,
    {
        "kind": "precision",
        "cases": None,
        "thresholds": None,
        "device.scores.slide": "scan",
        "factors": ["scanner"],
        "biomarkers.ER.reference": None,
        "acceptance": [criterion(at_least=0.8)],
    },
)


def scans(score, cases=40):
    """Two repeats on each of two scanners."""
    return [
        {"id": f"c{case:02}", "scan": f"{scanner}{repeat}", "scanner": scanner, "p": score(case, scanner, repeat)}
        for case in range(cases)
        for scanner in "XY"
        for repeat in range(2)
    ]


def steady(case, scanner, repeat):
    return (0.1, 0.9)[case % 2] + 0.01 * repeat


def run(folder, rows, changes=None):
    return validation.run(write_study(folder, changes, scores=rows, base=PRECISION), folder / "record", report=False)


def test_a_biased_scanner_fails_across_scanners_and_not_on_repeats(tmp_path):
    # Scanner Y reads 0.1 higher, which takes every fourth case out of the negative calls.
    rows = scans(lambda case, scanner, repeat: (0.25, 0.1, 0.8, 0.8)[case % 4] + 0.1 * (scanner == "Y") + 0.02 * repeat)
    acceptance = [criterion(at_least=0.8, across=across) for across in ("repeats", "scanner")]
    results = run(tmp_path, rows, {"acceptance": acceptance}).results
    found = results.biomarkers["ER"]
    assert [(line.passed, line.estimate.value) for line in results.criteria] == [(True, 1), (False, 0.75)]
    assert {across: each.pairs for across, each in found.across.items()} == {"all": 240, "repeats": 80, "scanner": 160}
    assert found.across["scanner"].metrics["negative_agreement"].value == pytest.approx(2 / 3)
    assert found.across["repeats"].metrics["score_sd"].value == pytest.approx(0.02 / 2**0.5)
    assert [level.offset.value for level in found.levels["scanner"].values()] == pytest.approx([-0.1, 0.1])
    assert found.components.factors["scanner"] ** 2 == pytest.approx(0.1**2 / 2 - 0.02**2 / 4)
    assert sum(len(case.calls) > 1 for case in found.cases) == 10


def test_many_scans_of_a_few_cases_are_too_little_evidence(tmp_path):
    results = run(tmp_path, scans(steady, cases=10)).results
    assert (results.criteria[0].estimate.value, results.passed) == (1, False)
    assert "No device could meet agreement with 10 cases: it takes 17." in results.caveats


def test_failed_scans_count_against_the_device(tmp_path):
    results = run(tmp_path, scans(lambda case, *scan: "" if case < 10 else steady(case, *scan))).results
    assert (results.criteria[0].estimate.value, results.passed) == (0.75, False)
    assert results.biomarkers["ER"].no_result_rate.value == 0.25


def test_a_device_that_calls_nobody_fails_however_well_it_agrees(tmp_path):
    results = run(tmp_path, scans(lambda *_: 0.5)).results
    assert (results.criteria[0].passed, results.passed) == (True, False)
    assert "a constant answer would agree as well" in " ".join(results.failures)
    assert "the very same ER score" in " ".join(results.caveats)


def test_a_factor_that_never_varies_within_a_case_fails_its_criterion(tmp_path):
    rows = [row | {"scanner": row["id"]} for row in scans(steady)]
    results = run(tmp_path, rows, {"acceptance": [criterion(at_least=0, across="scanner")]}).results
    assert (results.passed, results.criteria[0].reason) == (False, "undefined: no such pairs")


def test_a_flattering_panel_and_missing_scans_are_on_page_one(tmp_path):
    rows = scans(steady)
    finished = run(tmp_path, rows[:1] + rows[5:])
    caveats = " ".join(finished.results.caveats)
    assert finished.passed
    for words in ("of a threshold", "1 case had fewer than 4 scans: c01", "the only scan of its case): 1 row"):
        assert words in caveats
    cases = read_rows(finished.folder / "cases.csv")
    assert [case["set"] for case in cases] == ["excluded"] + ["test"] * 39
    assert (cases[1]["call"], cases[2]["call"]) == ("positive", "negative")


def test_row_order_changes_nothing(tmp_path):
    rows = scans(lambda case, scanner, repeat: (case * 37 + repeat * 11 + ord(scanner) * case) % 100 / 100)
    one, two = run(tmp_path / "a", rows), run(tmp_path / "b", rows[::-1])
    for name in ("results.json", "cases.csv", "scans.csv"):
        assert (one.folder / name).read_bytes() == (two.folder / name).read_bytes()


@pytest.mark.parametrize(
    ("changes", "rows", "message"),
    [
        ({"device.scores.pool": "mean"}, None, "do not pool"),
        ({"device.scores.exclude_unscored": "Failed."}, None, "every failed scan counts"),
        ({"biomarkers.ER": {}}, None, "needs thresholds"),
        ({"factors": ["scanner", "scanner"]}, None, "is taken"),
        ({"factors": ["scaner"]}, None, 'The nearest is "scanner"'),
        ({"acceptance": [criterion(at_least=0.8, across="site")]}, None, '"site" is not all, repeats or a factor'),
        ({"acceptance": [criterion(at_most=0.8)]}, None, "takes at_least"),
        ({"acceptance": [criterion("opposite_call_rate", at_most=5)]}, None, "from 0 to 1"),
        ({}, scans(lambda *_: -1.8e300), "too large for a variance"),
        ({}, scans(steady)[::4], "no case has more than one scan"),
        ({}, [row | {"scanner": ""} for row in scans(steady, 1)], "empty for 4 scans"),
        ({}, [{"id": "c", "scan": n, "scanner": "X", "p": 0} for n in range(2001)], "the limit is 2,000,000"),
    ],
)
def test_mistakes_are_refused(tmp_path, changes, rows, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, rows or scans(steady), changes)


def test_the_ready_protocol_passes(tmp_path):
    assert validation.run(write_starter("precision", tmp_path / "study"), tmp_path / "record", report=False).passed
