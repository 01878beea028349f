"""When two ids stand for one patient."""

import re

_ADDED_OR_LOST = re.compile(r"^0+(?=\d)|(?<=\d)\.0+$")
_PUNCTUATION = re.compile(r"[\W_]+")
_NEEDLESS_DASH = re.compile(r"(?<!\d)-|-(?!\d)")
_SPECIMEN = re.compile(
    r"""
      (?P<tcga> tcga ) [\W_]? (?P<site> [a-z0-9]{2} ) [\W_]? (?P<participant> [a-z0-9]{4} ) (?: [\W_] | $ | \d\d[a-z] )
    | (?P<cptac> c3[ln] [\W_] \d{5} ) [\W_]
    | (?P<accession> [a-z]{1,4} [\W_]? (?:19|20)?\d\d [\W_] \d{3,} ) [\W_]* [a-z]
    """,
    re.VERBOSE,
)
"""The ids whose form shows where the patient's part ends: barcodes, and accession numbers such as S24-1234-A1."""


def loose(name: str) -> str:
    """An id without what spreadsheets and typing change: spaces around it, letter case, leading zeros, `.0`."""
    return _ADDED_OR_LOST.sub("", name.strip().casefold())


def patient_of(name: str) -> str:
    """The patient's part of an id, in lower case and with dashes for all punctuation."""
    text = loose(name)
    if found := _SPECIMEN.match(text):
        text = "-".join(part for part in found.groups() if part)
    return _PUNCTUATION.sub("-", text).strip("-") or text


def patient_key(name: str) -> str:
    """What the ids of one patient share. A dash stays only between digits, since P1-11 is not P11-1."""
    patient = patient_of(name)
    return _NEEDLESS_DASH.sub("", patient) or patient


def spellings(name: str) -> set[str]:
    """The forms under which a list of hashes may hold this id. Format 1 hashed ids as they were written."""
    patient = patient_of(name)
    return {patient_key(name), loose(name), patient, patient.replace("-", "."), patient.replace("-", "_")}
