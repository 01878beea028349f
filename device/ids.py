"""When two ids stand for one patient.

The rules work on one text with an id on each line, since that is several times faster for a large table.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

_BREAK = "\uffff"
"""Stands for a line break within an id."""
_LEADING_ZEROS = re.compile(r"\n0+(?=\d)")
_ZERO_FRACTION = re.compile(r"\.(?<=\d\.)0+(?=\n)")
_ASCII_PUNCTUATION = {code: "-" for code in range(128) if not chr(code).isalnum() and chr(code) != "\n"}
_OTHER_PUNCTUATION = re.compile(r"[^\w\n-]")
_DASHES = re.compile(r"--+")
_NEEDLESS_DASH = re.compile(r"-(?:(?<!\d-)|(?!\d))")
_SPECIMEN = re.compile(
    r"""
    \n (?:
      (?P<tcga> tcga ) -? (?P<site> [a-z0-9]{2} ) -? (?P<participant> [a-z0-9]{4} ) (?= [-\n] | \d\d[a-z] )
    | (?P<cptac> c3[ln] - \d{5} ) -
    | (?P<accession> [a-z]{1,4} -? (?:19|20)?\d\d - \d{3,} ) -* [a-z]
    ) .*
    """,
    re.VERBOSE,
)
"""The ids whose form shows where the patient's part ends: barcodes, and accession numbers such as S24-1234-A1."""


def loose(name: str) -> str:
    """An id without what spreadsheets and typing change: spaces around it, letter case, leading zeros, `.0`."""
    return _loose(_lines([name]))[1:-1].replace(_BREAK, "\n")


def patient_key(name: str) -> str:
    """What the ids of one patient share. A dash stays only between digits, since P1-11 is not P11-1."""
    return patient_keys([name])[0]


def patient_keys(names: Iterable[str]) -> list[str]:
    return list(_keys(tuple(names)))


def sharing_a_patient(names: Iterable[str], others: Iterable[str]) -> list[str]:
    """Those of these ids whose patient is among the others'."""
    names, known = list(names), set(patient_keys(others))
    return [name for name, key in zip(names, patient_keys(names), strict=True) if key in known] if known else []


def spellings(names: list[str]) -> list[set[str]]:
    """For each id, the forms under which a list of hashes may hold it. Format 1 hashed ids as they were written."""
    lines = _lines(names)
    written, patients = _split(_loose(lines)), _split(_patients(lines))
    return [
        {key, name.replace(_BREAK, "\n"), patient, patient.replace("-", "."), patient.replace("-", "_")} - {""}
        for key, name, patient in zip(patient_keys(names), written, patients, strict=True)
    ]


def _split(lines: str) -> list[str]:
    return lines.split("\n")[1:-1]


def _lines(names: Iterable[str]) -> str:
    return "\n".join(["", *(name.strip().replace("\n", _BREAK) for name in names), ""])


def _loose(lines: str) -> str:
    return _ZERO_FRACTION.sub("", _LEADING_ZEROS.sub("\n", lines.casefold()))


@lru_cache(maxsize=1)  # a study asks about the same ids for its split, its ledger and its findings
def _keys(names: tuple[str, ...]) -> list[str]:
    keys = _split(_NEEDLESS_DASH.sub("", _patients(_lines(names))))
    if all(keys):
        return keys
    return [key or loose(name) for name, key in zip(names, keys, strict=True)]  # some are all punctuation


def _patients(lines: str) -> str:
    """The patient's part of each id, in lower case and with dashes for all punctuation."""
    lines = _loose(lines).translate(_ASCII_PUNCTUATION)
    if not lines.isascii():
        lines = _OTHER_PUNCTUATION.sub("-", lines)
    lines = _SPECIMEN.sub(lambda found: "\n" + "-".join(filter(None, found.groups())), lines)
    return _DASHES.sub("-", lines).replace("\n-", "\n").replace("-\n", "\n")
