import hashlib
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from validation.cohort.split import Sizes, clinical_sizes, deal, draw, sizes_of, would_test


def cohort(positive, negative):
    references = ["positive"] * positive + ["negative"] * negative
    return pd.DataFrame({"case_id": [f"é{n}" for n in range(len(references))], "reference": references})


@pytest.mark.parametrize(
    ("pool", "ratio", "test"),
    [((503, 145), "4.24", (301, 71)), ((437, 211), "2.12", (262, 124)), ((134, 426), "0.17", (43, 255))],
)
def test_the_papers_cohorts(pool, ratio, test):
    assert clinical_sizes(Sizes(*pool), Decimal("0.4"), Decimal("0.5"), Decimal(ratio))["test"] == test


@pytest.mark.parametrize(
    ("pool", "share", "ratio", "drawn"),
    [
        ((100, 7), "0.29", None, (29, 2)),  # 0.29 * 100 is just under 29 in floats
        ((5, 100), "1", "2", (5, 3)),  # 2.5 rounds up, not to even
        ((100, 5), "1", "0.5", (3, 5)),
        ((9, 3), "0.5", "3", (4, 1)),  # exactly at the ratio, the positives lead
        ((0, 9), "0.5", "3", (0, 0)),
    ],
)
def test_draws_are_exact(pool, share, ratio, drawn):
    assert draw(Sizes(*pool), Decimal(share), ratio and Decimal(ratio)) == drawn


def test_the_rest_is_shared_between_thresholds_and_fine_tuning():
    sizes = clinical_sizes(Sizes(100, 50), Decimal("0.4"), Decimal("0.25"), None)
    assert sizes == {"test": (60, 30), "threshold": (30, 15), "fine_tune": (10, 5)}
    assert clinical_sizes(Sizes(100, 50), Decimal("0.4"), Decimal(0), Decimal(1))["unused"] == (50, 0)


@given(
    st.integers(0, 60),
    st.integers(0, 60),
    st.decimals("0.05", "0.95", places=2),
    st.decimals("0", "0.9", places=1),
    st.none() | st.decimals("0.05", "9", places=2),
    st.integers(0, 99),
)
def test_an_auditor_gets_the_same_disjoint_sets(positive, negative, calibration, fine_tune, ratio, seed):
    cases = cohort(positive, negative)
    sizes = clinical_sizes(sizes_of(cases["reference"]), calibration, fine_tune, ratio)
    sets = deal(cases, sizes, seed, "ER")
    for label in ("positive", "negative"):
        ids = cases["case_id"][cases["reference"] == label]
        queue = sorted(ids, key=lambda case: hashlib.sha256(f"{seed}:ER:{case}".encode()).hexdigest())
        for name, size in sizes.items():
            taken, queue = queue[: getattr(size, label)], queue[getattr(size, label) :]
            assert len(taken) == getattr(size, label)
            assert set(ids[sets == name]) == set(taken)
        assert not queue


def test_excluded_cases_join_the_test_set_where_they_would_have_ranked():
    everyone = cohort(60, 40)
    everyone["set"] = deal(everyone, {"test": Sizes(30, 40)}, 1, "ER")
    left_out, kept = everyone.iloc[::5], everyone.drop(everyone.index[::5])
    assert 0 < (left_out["set"] == "test").sum() < len(left_out)
    assert would_test(left_out, kept, 1, "ER").tolist() == (left_out["set"] == "test").tolist()
