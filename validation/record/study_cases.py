"""A study's cases as the ledger knows them: by hashes, so that it holds no id."""

import base64
from collections.abc import Iterable
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from device.ids import spellings
from device.provenance import hash_id, hash_spelling

Hashes = NDArray[np.uint64]
"""The first eight bytes of the hash of each id."""
ID_RULE: Literal[2] = 2
"""Ids are hashed by their patient. Under rule 1 they were hashed as they were written."""
_NOT_USED = ("excluded", "unused")


class StudyCases:
    """A study's cases by their role, which is the name of their set."""

    def __init__(self, cases: pd.DataFrame) -> None:
        roles = cases["set"].mask(cases["restored"] == "test", "test") if "restored" in cases else cases["set"]
        self._test = list(set(cases["case_id"][cases["set"] == "test"].tolist()))
        self._used = {
            str(role): set(ids.tolist()) for role, ids in cases["case_id"].groupby(roles) if role not in _NOT_USED
        }

    def __len__(self) -> int:
        """The number of test cases."""
        return len(self._test)

    @cached_property
    def by_role(self) -> dict[str, Hashes]:
        return {role: np.unique(self._hashed(ids)) for role, ids in self._used.items()}

    def tested_among(self, stored: Hashes, rule: int) -> NDArray[np.bool_]:
        """For each test case, whether an entry holds it under that entry's rule for ids."""
        if rule == ID_RULE:
            return _among(self._test_hashes, stored)
        owners, hashes = self._spellings
        return np.bincount(owners[_among(hashes, stored)], minlength=len(self)) > 0

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {name: hash_id("cases", str(name))[:16] for name in set[str]().union(*self._used.values())}

    @cached_property
    def _test_hashes(self) -> Hashes:
        return self._hashed(self._test)

    @cached_property
    def _spellings(self) -> tuple[NDArray[np.intp], Hashes]:
        found = [(place, each) for place, name in enumerate(self._test) for each in spellings(str(name))]
        owners = np.array([place for place, _ in found], np.intp)
        return owners, _from_hex(hash_spelling("cases", each)[:16] for _, each in found)

    def _hashed(self, ids: Iterable[str]) -> Hashes:
        return _from_hex(self._digests[name] for name in ids)


def _from_hex(digests: Iterable[str]) -> Hashes:
    return np.frombuffer(bytes.fromhex("".join(digests)), ">u8").astype(np.uint64)


def _among(hashes: Hashes, stored: Hashes) -> NDArray[np.bool_]:
    """`stored` is sorted."""
    return np.searchsorted(stored, hashes, "right") > np.searchsorted(stored, hashes)


def packed(hashes: Hashes) -> str:
    return base64.b64encode(hashes.astype(">u8").tobytes()).decode()


def unpacked(text: str) -> Hashes:
    return np.frombuffer(base64.b64decode(text), ">u8").astype(np.uint64)
