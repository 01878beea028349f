"""From a record's tables to its results."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from validation.analysis.criteria import Judgement, judge_throughout
from validation.analysis.flow import RawValue, RowOutcome, tally
from validation.analysis.slides import GalleryRow, slide_quality
from validation.cohort.groups import in_order
from validation.endpoints.clinical import Accounting, Answered
from validation.record.devices import OperatingPoint, Tested
from validation.record.tables import Tables, numbers, rows_of
from validation.studies.clinical.findings import findings
from validation.studies.clinical.plan import RESTORED
from validation.studies.clinical.power import power_of
from validation.studies.clinical.protocol import ClinicalCriterion, ClinicalProtocol
from validation.studies.clinical.results import ClinicalResults, ListedCase


def analyse(protocol: ClinicalProtocol, tables: Tables) -> ClinicalResults:
    cases, (tested,) = tables["cases"], rows_of(tables["devices"], Tested)
    cases = cases.assign(score=numbers(cases["score"]))
    answered = {
        point.biomarker: _answered(protocol, cases[cases["biomarker"] == point.biomarker], point)
        for point in rows_of(tables["thresholds"], OperatingPoint)
    }
    biomarkers = {
        str(name): biomarker.analyse(protocol.terms(name), answered[name], _account(protocol, name, answered[name]))
        for name, biomarker in protocol.biomarkers.items()
    }
    criteria = [_judge(protocol, criterion, answered[criterion.biomarker]) for criterion in protocol.acceptance]
    test = cases[cases["set"] == "test"]
    return ClinicalResults(
        kind=protocol.kind,
        protocol=protocol.id,
        criteria=criteria,
        findings=list(findings(protocol, tables, answered, biomarkers, criteria, tested)),
        devices=[tested],
        biomarkers=biomarkers,
        groups={
            name: in_order({group for found in biomarkers.values() for group in found.characteristics[name]}, factor)
            for name, factor in protocol.factors.items()
        },
        values=rows_of(tables["values"], RawValue),
        rows=rows_of(tables["rows"], RowOutcome),
        power=list(power_of(protocol, test)),
        sites=len(set(test["site"].unique()) - {""}),
        **(_to_look_at(protocol, answered) if protocol.report.form == "short" else {}),
        quality=slide_quality(tables["slides"]) if "slides" in tables else None,
        gallery=rows_of(tables["gallery"], GalleryRow) if "gallery" in tables else [],
    )


def _to_look_at(protocol: ClinicalProtocol, answered: Mapping[str, Answered]) -> dict[str, Any]:
    def listed(rows: pd.DataFrame) -> Iterator[ListedCase]:
        for name, case, reference, call, score in rows[
            ["biomarker", "case_id", "reference", "call", "score"]
        ].to_numpy():
            yield ListedCase(biomarker=name, case_id=case, reference=reference, result=call or f"{score:.10g}")

    discordant, undecided = list[ListedCase](), list[ListedCase]()
    for name, biomarker in protocol.biomarkers.items():
        test = answered[name].test
        discordant += listed(biomarker.discordant(protocol.terms(name), test))
        undecided += listed(test[biomarker.undecided(test)])
    return {"discordant": discordant, "undecided": undecided}


def _answered(protocol: ClinicalProtocol, cases: pd.DataFrame, point: OperatingPoint) -> Answered:
    test, left_out = cases[cases["set"] == "test"], cases[cases["restored"] == "test"]
    exclusions = set(cases["exclusion"].unique())
    return Answered(
        cases=cases,
        test=test,
        groups={name: protocol.subgroups_of(test, name) for name in protocol.subgroups},
        restored={name: left_out[left_out["exclusion"] == name] for name in RESTORED if name in exclusions},
        point=point,
    )


def _account(protocol: ClinicalProtocol, name: str, answered: Answered) -> Accounting:
    cases, test = answered.cases, answered.test
    kept = cases["set"] != "excluded"
    sets = cases["set"][kept].tolist()

    def by_set(factor: str) -> dict[str, dict[str, int]]:
        groups = cases[f"group:{factor}"][kept].tolist()
        counts, names = Counter(zip(groups, sets, strict=True)), sorted(set(sets))
        order = in_order(set(groups), protocol.factors[factor])
        return {group: {set_name: counts[group, set_name] for set_name in names} for group in order}

    return Accounting(
        flow=protocol.biomarkers[name].flow(cases, protocol.cases),
        no_results=tally(test["no_result"][test["call"] == "no_result"]),
        characteristics={factor: by_set(factor) for factor in protocol.factors},
    )


def _judge(protocol: ClinicalProtocol, criterion: ClinicalCriterion, answered: Answered) -> Judgement:
    biomarker, intervals, factors = protocol.biomarkers[criterion.biomarker], protocol.intervals, {}
    if each := criterion.each_subgroup:
        for factor in each.of:
            judged = {group: rows for group, rows in answered.groups[factor].items() if len(rows) >= each.min_cases}
            factors[factor] = {group: biomarker.estimate(criterion, rows, intervals) for group, rows in judged.items()}
    overall = biomarker.estimate(criterion, answered.test, intervals)
    return judge_throughout(criterion, overall, factors, biomarker.measures[criterion.metric])
