"""Signs that several cases are one patient, as when a table has a row for each slide."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from device.ids import patient_keys
from validation.findings import Finding, Stop, finding
from validation.stats.estimate import Integers

TOLERATED = 0.05
"""The share of cases that may repeat a patient, as with two tumours, before the intervals are too narrow."""
LARGEST_GROUP = 30
"""More ids with one stem are a lab or a class, and not a patient."""
_BLOCK = re.compile(r"[a-zA-Z](?<=\d.)[a-zA-Z]?\d{0,2}(?=\n)")
_MARKS = str.maketrans("_. /\\", "-----")


def repeated_patients(cases: pd.DataFrame) -> Iterator[Finding]:
    """Takes every biomarker's rows, with `case_id, biomarker, set` and any `reference`."""
    cases = cases[cases.columns.intersection(["case_id", "biomarker", "set", "reference"])]
    codes, ids = pd.factorize(np.asarray(cases["case_id"], object))
    patients = _numbered(patient_keys(ids.tolist()))
    used = (cases["set"] != "excluded").to_numpy()
    kept, codes = cases[used], codes[used]
    of_kept = np.flatnonzero(np.bincount(codes))
    stems = [stem for stem in _stems(ids.tolist()) if _has_small_groups(stem[of_kept])]
    for name, rows in kept.groupby("biomarker", sort=False).indices.items():
        own, places = kept.iloc[np.asarray(rows)], codes[rows]
        if found := _by_form(str(name), own, patients[places]):
            yield found
        elif "reference" in own:
            signs = (_by_reference(str(name), own, stem[places]) for stem in stems)
            yield from [sign for sign in signs if sign][:1]


def refuse_patients_in_two_sets(cases: pd.DataFrame) -> None:
    """What was fitted on one sample of a patient cannot be tested on another."""
    if len(set(cases["set"].unique()) - {"excluded", "unused"}) < 2:
        return
    ids = list(dict.fromkeys(cases["case_id"].tolist()))
    patients = patient_keys(ids)
    if len(set(patients)) == len(ids):
        return
    used, keys = cases[~cases["set"].isin(["excluded", "unused"])], dict(zip(ids, patients, strict=True))
    splits = [used[column] for column in ("biomarker", "repeat") if column in used]
    tested = (used["set"] == "test").groupby([*splits, used["case_id"].map(keys)])
    if len(torn := used["case_id"][tested.transform("any") & ~tested.transform("all")]):
        raise Stop(finding("patient-in-two-sets", cases=sorted(set(torn))))


def _stems(ids: list[str]) -> Iterator[Integers]:
    """The ids' groups under each way to shorten them: by last parts, by the first, or by a block such as `A1`."""
    lines = "\n".join([*(name.replace("\n", " ") for name in ids), ""]).translate(_MARKS)
    names = lines.split("\n")[:-1]
    if "-" in lines:
        groups, stems = np.arange(len(names)), names
        for _ in range(3):
            shorter, distinct = pd.factorize(np.array([stem.rpartition("-")[0] or stem for stem in stems], object))
            groups, stems = shorter[groups], distinct.tolist()
            yield groups
        yield _numbered([name.partition("-")[2] or name for name in names])
    if _BLOCK.search(lines):
        yield _numbered(_BLOCK.sub("", lines).split("\n")[:-1])


def _numbered(names: list[str]) -> Integers:
    if len(set(names)) == len(names):  # as is usual, and far quicker to see
        return np.arange(len(names))
    return pd.factorize(np.array(names, object))[0].astype(np.int64)


def _has_small_groups(groups: Integers) -> bool:
    sizes = np.bincount(groups)
    return bool(((sizes > 1) & (sizes <= LARGEST_GROUP)).any())


def _by_form(name: str, cases: pd.DataFrame, patients: Integers) -> Finding | None:
    tested = (cases["set"] == "test").to_numpy()
    count, distinct = int(tested.sum()), np.count_nonzero(np.bincount(patients[tested]))
    if distinct == count:
        return None
    code = "slides-as-cases" if count - distinct > TOLERATED * count else "patients-repeated"
    return finding(
        code, biomarker=name, cases=count, patients=distinct, example=_example(cases[tested], patients[tested])
    )


def _by_reference(name: str, cases: pd.DataFrame, stems: Integers) -> Finding | None:
    """Ids with one stem that nearly always share their reference, where strangers often would not."""
    sizes = np.bincount(stems)
    small = (sizes > 1) & (sizes <= LARGEST_GROUP)
    repeats = int((sizes[small] - 1).sum())
    if repeats <= TOLERATED * len(cases):
        return None
    references = _numbered(cases["reference"].tolist())
    shares = np.bincount(references) / len(references)
    by_chance = sum(1 - (shares**size).sum() for size in sizes[small].tolist())
    mixed = int((pd.Series(references).groupby(stems).nunique()[np.flatnonzero(small)] > 1).sum())
    if mixed > by_chance / 5 or special.pdtr(mixed, by_chance) > 0.002:
        return None
    example = _example(cases[small[stems]], stems[small[stems]])
    return finding("slides-as-cases", biomarker=name, cases=len(cases), patients=len(cases) - repeats, example=example)


def _example(cases: pd.DataFrame, groups: Integers) -> list[str]:
    return sorted(cases["case_id"][groups == np.bincount(groups).argmax()])[:3]
