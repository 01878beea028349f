"""The cohort and its split, before anything is scored."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from device.errors import InputError
from validation.cohort.cases import CASES, Cohort, load_cohort
from validation.cohort.inputs import Inputs
from validation.cohort.split import clinical_sizes, deal, sizes_of, would_test
from validation.protocol.text import place_of
from validation.scoring import open_source
from validation.scoring.source import Source
from validation.studies.clinical.protocol import ClinicalProtocol
from validation.studies.study import Plan

RESTORED = ("disagreement", "unscored")
"""Exclusions that may flatter a device, so the test set is also reported with those cases kept."""


@dataclass(frozen=True)
class ClinicalPlan(Plan):
    cohort: Cohort
    source: Source


def plan(protocol: ClinicalProtocol, inputs: Inputs) -> ClinicalPlan:
    column = protocol.split.column if protocol.split else None
    cohort = load_cohort(protocol.cases, protocol.biomarkers, inputs, protocol.factors, sets=column)
    source = open_source(protocol.device, protocol.biomarkers, inputs)
    cases = source.assign(cohort.cases, protocol.cases.file, protocol.seed)
    cases = pd.concat(_split(cases[cases["biomarker"] == name], name, protocol) for name in protocol.biomarkers)
    # Keeping the disagreeing cases does not bring back those of them that are also unscored.
    disagreeing = cases[cases["exclusion"] == "disagreement"]
    cases.loc[disagreeing.index[source.leaves_out(disagreeing)], "restored"] = ""
    source.expect(cases[needs_score(cases) | (cases["set"] == "fine_tune")])
    if problems := list(_problems(protocol, cases, source)):
        raise InputError(*problems)
    return ClinicalPlan(CASES.validate(cases), cohort, source)


def needs_score(cases: pd.DataFrame) -> "pd.Series[bool]":
    return cases["set"].isin(["test", "threshold"]) | (cases["restored"] == "test")


def _split(cases: pd.DataFrame, name: str, protocol: ClinicalProtocol) -> pd.DataFrame:
    cases, split = cases.assign(restored=""), protocol.split
    kept, left_out = cases["set"] != "excluded", cases[cases["exclusion"].isin(RESTORED)]
    restored = left_out.index
    if split and split.calibration:
        pool, ratio = sizes_of(cases["reference"][kept]), protocol.biomarkers[name].population_ratio
        sizes = clinical_sizes(pool, split.calibration, split.fine_tune, ratio)
        cases.loc[kept, "set"] = deal(cases[kept], sizes, protocol.seed, name)
        if len(left_out):
            restored = left_out.index[would_test(left_out, cases[kept], protocol.seed, name)]
    elif split:
        cases.loc[kept, "set"] = cases["supplied_set"]
        restored = left_out.index[left_out["supplied_set"] == "test"]
    cases.loc[restored, "restored"] = "test"
    return cases


def _problems(protocol: ClinicalProtocol, cases: pd.DataFrame, source: Source) -> Iterator[str]:
    if (cases["set"] == "fine_tune").any() and (protocol.device.scores or protocol.thresholds.method == "fixed"):
        yield f"{place_of(protocol.id)}a fine-tuning set needs a bundle, and thresholds that are fitted afterwards."
    for name, biomarker in protocol.biomarkers.items():
        if source.is_negative_only(name) and not biomarker.negative_only:
            yield f"{place_of(name)}the bundle never calls {name} positive. Add `calls: negative-only`."
