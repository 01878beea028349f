"""Splits by case, which an auditor can redo by hand."""

import hashlib
import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import pandas as pd


class Sizes(NamedTuple):
    positive: int
    negative: int

    def less(self, other: "Sizes") -> "Sizes":
        return Sizes(self.positive - other.positive, self.negative - other.negative)


def rank(seed: int, purpose: str, name: str) -> str:
    """What cases are ordered by: the SHA-256 of `{seed}:{biomarker}:{case id}`."""
    return hashlib.sha256(f"{seed}:{purpose}:{name}".encode()).hexdigest()


def draw(pool: Sizes, share: Decimal, ratio: Decimal | None) -> Sizes:
    """A share of the pool at `ratio` positives per negative, limited by the scarcer class."""
    positive, negative = (math.floor(Fraction(share) * size) for size in pool)
    if ratio is None:
        return Sizes(positive, negative)
    if pool.positive / Fraction(ratio) <= pool.negative:
        return Sizes(positive, _round_half_up(positive / Fraction(ratio)))
    return Sizes(_round_half_up(negative * Fraction(ratio)), negative)


def _round_half_up(value: Fraction) -> int:
    return math.floor(value + Fraction(1, 2))


def clinical_sizes(pool: Sizes, calibration: Decimal, fine_tune: Decimal, ratio: Decimal | None) -> dict[str, Sizes]:
    test = draw(pool, 1 - calibration, ratio)
    threshold = draw(pool.less(test), 1 - fine_tune, ratio)
    return {
        "test": test,
        "threshold": threshold,
        "fine_tune" if fine_tune else "unused": pool.less(test).less(threshold),
    }


def sizes_of(references: "pd.Series[str]") -> Sizes:
    return Sizes(*(int((references == label).sum()) for label in Sizes._fields))


def deal(cases: pd.DataFrame, sizes: Mapping[str, Sizes], seed: int, biomarker: str) -> "pd.Series[str]":
    """The set of each of one biomarker's cases. Within a class, the sets are taken from the front in turn."""
    ranks = ranks_of(cases, seed, biomarker)
    sets = pd.Series("unused", index=cases.index, dtype=object)
    for label in Sizes._fields:
        queue = ranks[cases["reference"] == label].sort_values().index
        names = [name for name, size in sizes.items() for _ in range(getattr(size, label))]
        sets.update(pd.Series(names[: len(queue)], index=queue[: len(names)], dtype=object))
    return sets


def would_test(left_out: pd.DataFrame, dealt: pd.DataFrame, seed: int, biomarker: str) -> "pd.Series[bool]":
    """Which excluded cases rank ahead of every case of their class outside the test set.

    Adding all of them to a test set would overweigh them: it holds only a share of the others.
    """
    others = dealt[dealt["set"] != "test"]
    first_other = ranks_of(others, seed, biomarker).groupby(others["reference"]).min()
    ends = [first_other.get(label, "g") for label in left_out["reference"]]  # "g" follows every hex digest
    return ranks_of(left_out, seed, biomarker) < pd.Series(ends, index=left_out.index, dtype=object)


def ranks_of(cases: pd.DataFrame, seed: int, biomarker: str) -> "pd.Series[str]":
    return pd.Series([rank(seed, biomarker, case) for case in cases["case_id"].tolist()], cases.index, dtype=object)
