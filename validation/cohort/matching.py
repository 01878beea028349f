"""Whether two tables speak of the same cases. Ids are never repaired."""

import re
from collections.abc import Collection, Iterable, Set
from pathlib import Path, PureWindowsPath

from device.ids import loose, patient_keys
from validation.findings import Stop, finding
from validation.wording import listed

_ENDINGS = re.compile(r"(\.(svs|ndpi|mrxs|scn|bif|vsi|czi|isyntax|dcm|ome|tiff?|png|jpe?g|h5|pt|npy|npz))+$")
_PATH_LIKE = re.compile(r"[/\\:]|^\.$")
_MARK = re.compile(r"[-_. ]")


def require_match(cases: Set[str], case_file: Path, others: Set[str], other_file: Path) -> None:
    only_cases = sorted(cases - others)
    common = len(cases) - len(only_cases)
    only_others = sorted(others - cases) if common < len(others) else []
    by_loose = {loose(case): case for case in only_cases} if only_others else {}
    if near := [{"one": other, "other": by_loose[loose(other)]} for other in only_others if loose(other) in by_loose]:
        raise Stop(finding("ids-respelt", file=other_file, case_file=case_file, ids=len(near), examples=near[:3]))
    if 2 * common < min(len(cases), len(others)):
        raise Stop(
            finding(
                "ids-unmatched",
                file=other_file,
                case_file=case_file,
                common=common,
                only_there=listed(only_others, 3),
                only_cases=listed(only_cases, 3),
            )
        )


def named_by(names: Collection[str], cases: Iterable[str]) -> list[str]:
    """The cases that these names may stand for. A sample's id or a slide's file name starts with the patient's id."""
    if not names:
        return []
    forms = list({form for name in names for form in (name, _last_part(name))})
    whole, cases = set(patient_keys(forms)), list(cases)
    starts = whole.union(_starts(forms)[1], map(_squeezed, whole))
    patients = {key for key in whole if not key.isdigit()}  # the 19 of 19-0042 is more likely a year
    by_start = {case for case, start in zip(*_starts(cases), strict=True) if start in patients}
    keys = zip(cases, patient_keys(cases), strict=True)
    return [case for case, key in keys if key in starts or _squeezed(key) in patients or case in by_start]


def file_key(name: str) -> str:
    """What a slide's name has in common with its path, and with the names of the files that were made from it."""
    return _ENDINGS.sub("", _last_part(name.strip()).casefold())


def _last_part(name: str) -> str:
    """Of a path with either kind of slash. Most names are none, and parsing them all would take seconds."""
    return PureWindowsPath(name).name if _PATH_LIKE.search(name) else name


def _starts(names: list[str]) -> tuple[list[str], list[str]]:
    """Each name once for every mark in it, and the key of what stands before that mark."""
    found = [(name, name[: mark.start()]) for name in names for mark in _MARK.finditer(name)]
    return [name for name, _ in found], patient_keys(start for _, start in found)


def _squeezed(key: str) -> str:
    """As it would be typed with no punctuation at all. Digits alone are too likely to be somebody else's."""
    return key if key.replace("-", "").isdigit() else key.replace("-", "")
