"""Whether two tables speak of the same cases. Ids are never repaired."""

import re
from collections.abc import Collection, Iterable, Set
from pathlib import Path, PureWindowsPath

from device.provenance import loose
from validation.findings import Stop, finding
from validation.wording import listed


def require_match(cases: Set[str], case_file: Path, others: Set[str], other_file: Path) -> None:
    only_cases, only_others = sorted(cases - others), sorted(others - cases)
    by_loose = {loose(case): case for case in only_cases} if only_others else {}
    if near := [{"one": other, "other": by_loose[loose(other)]} for other in only_others if loose(other) in by_loose]:
        raise Stop(finding("ids-respelt", file=other_file, case_file=case_file, ids=len(near), examples=near[:3]))
    if 2 * len(cases & others) < min(len(cases), len(others)):
        raise Stop(
            finding(
                "ids-unmatched",
                file=other_file,
                case_file=case_file,
                common=len(cases & others),
                only_there=listed(only_others, 3),
                only_cases=listed(only_cases, 3),
            )
        )


def named_by(names: Collection[str], cases: Iterable[str]) -> list[str]:
    """The cases that these names may stand for. A sample's id or a slide's file name starts with the patient's id."""
    whole = {loose(form) for name in names for form in (name, PureWindowsPath(name).name)}  # either kind of slash
    starts = whole.union(*map(_starts, whole))
    patients = {name for name in whole if not name.isdigit()}  # the 19 of 19-0042 is more likely a year
    return [case for case in cases if loose(case) in starts or patients & _starts(case)] if names else []


def _starts(name: str) -> set[str]:
    return {loose(name[: mark.start()]) for mark in re.finditer(r"[-_. ]", name)}
