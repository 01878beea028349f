"""Whether two tables speak of the same cases. Ids are never repaired."""

import re
from collections.abc import Collection, Iterable, Set
from pathlib import Path, PureWindowsPath

from device.errors import InputError
from device.provenance import loose
from validation.wording import counted, listed


def require_match(cases: Set[str], case_file: Path, others: Set[str], other_file: Path) -> None:
    only_cases, only_others = sorted(cases - others), sorted(others - cases)
    by_loose = {loose(case): case for case in only_cases} if only_others else {}
    if near := [f'"{other}" and "{by_loose[loose(other)]}"' for other in only_others if loose(other) in by_loose]:
        raise InputError(
            f"{other_file} and {case_file} write {counted(len(near), 'id')} in two ways: {'; '.join(near[:3])}.",
            "Ids are text, so letter case and leading zeros count. If a spreadsheet turned them into numbers, "
            "export the column again as text.",
        )
    if 2 * len(cases & others) < min(len(cases), len(others)):
        raise InputError(
            f"{other_file} and {case_file} have only {counted(len(cases & others), 'id')} in common.",
            f"Only in {other_file}: {listed(only_others, 3)}.",
            f"Only in {case_file}: {listed(only_cases, 3)}.",
            "Check the `id` columns. `id_pattern` takes a case id out of a longer name.",
        )


def named_by(names: Collection[str], cases: Iterable[str]) -> list[str]:
    """The cases that these names may stand for. A sample's id or a slide's file name starts with the patient's id."""
    whole = {loose(form) for name in names for form in (name, PureWindowsPath(name).name)}  # either kind of slash
    starts = whole.union(*map(_starts, whole))
    patients = {name for name in whole if not name.isdigit()}  # the 19 of 19-0042 is more likely a year
    return [case for case in cases if loose(case) in starts or patients & _starts(case)] if names else []


def _starts(name: str) -> set[str]:
    return {loose(name[: mark.start()]) for mark in re.finditer(r"[-_. ]", name)}
