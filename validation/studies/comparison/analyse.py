"""From a record's tables to its results."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import get_args

import pandas as pd

from device.decision import Call
from validation.analysis.criteria import Judgement
from validation.analysis.flow import RawValue, RowOutcome
from validation.endpoints.comparison import CANDIDATE
from validation.endpoints.endpoint import Endpoint, flows_of
from validation.record.devices import OperatingPoint, Tested
from validation.record.tables import Tables, numbers, rows_of
from validation.stats.differences import holm
from validation.stats.paired import Paired
from validation.studies.comparison.findings import findings
from validation.studies.comparison.power import power_of
from validation.studies.comparison.protocol import ComparisonProtocol, NonInferiority
from validation.studies.comparison.results import (
    Against,
    Change,
    ComparedResults,
    ComparisonResults,
    Difference,
    Effect,
    column_of,
)
from validation.studies.comparison.subgroups import break_down, judge_in_groups
from validation.wording import listed

Answers = Mapping[str, pd.DataFrame]
"""One biomarker's test cases with each device's answers, by role."""
Pairing = tuple[str, str]
"""Biomarker and baseline."""


def analyse(protocol: ComparisonProtocol, tables: Tables) -> ComparisonResults:
    cases, devices = tables["cases"], rows_of(tables["devices"], Tested)
    test = cases[cases["set"] == "test"]
    answers = {
        name: {role: _answers_of(role, test[test["biomarker"] == name]) for role in protocol.devices}
        for name in protocol.biomarkers
    }
    differences = _adjusted(_differences(protocol, answers))
    thresholds = {(row.biomarker, row.role): row.thresholds for row in rows_of(tables["thresholds"], OperatingPoint)}
    flows = flows_of(protocol.biomarkers, cases, protocol.cases)
    biomarkers = {
        str(name): ComparedResults(
            flow=flows[name],
            devices={
                role: biomarker.standalone(protocol.terms(name), rows, thresholds[name, role])
                for role, rows in answers[name].items()
            },
            baselines={
                role: _against(protocol, name, role, answers[name], differences[name, role])
                for role in protocol.baselines
            },
        )
        for name, biomarker in protocol.biomarkers.items()
    }
    criteria = [_judge(protocol, criterion, biomarkers[criterion.biomarker]) for criterion in protocol.acceptance]
    return ComparisonResults(
        kind=protocol.kind,
        protocol=protocol.id,
        criteria=criteria,
        findings=list(findings(protocol, tables, answers, biomarkers, criteria, devices)),
        devices=devices,
        biomarkers=biomarkers,
        values=rows_of(tables["values"], RawValue),
        rows=rows_of(tables["rows"], RowOutcome),
        power=list(power_of(protocol, test)),
    )


def _answers_of(role: str, test: pd.DataFrame) -> pd.DataFrame:
    """The cases with this device's answers in the plain columns."""
    if role != CANDIDATE:
        suffix = column_of(role, "")
        own = [
            column
            for column in test.columns
            if column.endswith(suffix) and not column.startswith(("reference:", "group:"))
        ]
        test = test.assign(**{column.removesuffix(suffix): test[column] for column in own})
    return test.assign(score=numbers(test["score"]))


def _differences(protocol: ComparisonProtocol, answers: Mapping[str, Answers]) -> dict[Pairing, dict[str, Paired]]:
    return {
        (name, role): biomarker.differences(
            protocol.terms(name), answers[name][CANDIDATE], answers[name][role], protocol.compares_calls(role, name)
        )
        for name, biomarker in protocol.biomarkers.items()
        for role in protocol.baselines
    }


def _adjusted(found: Mapping[Pairing, Mapping[str, Paired]]) -> dict[Pairing, dict[str, Difference]]:
    tests = {
        (pairing, key): paired.p_value
        for pairing, by_key in found.items()
        for key, paired in by_key.items()
        if paired.p_value is not None
    }
    adjusted = dict(zip(tests, holm(list(tests.values())), strict=True))
    return {
        pairing: {
            key: Difference(**dict(paired), adjusted_p_value=adjusted.get((pairing, key)))
            for key, paired in by_key.items()
        }
        for pairing, by_key in found.items()
    }


def _against(
    protocol: ComparisonProtocol, name: str, role: str, answers: Answers, differences: dict[str, Difference]
) -> Against:
    calls, was, now = protocol.biomarkers[name].every_call, answers[role], answers[CANDIDATE]
    subgroups = break_down(protocol, name, role, answers)
    if not (calls and protocol.compares_calls(role, name)):
        return Against(differences=differences, calls=None, changes=[], subgroups=subgroups)
    pairs = Counter(zip(was["call"].tolist(), now["call"].tolist(), strict=True))
    crossed = {old: {new: pairs[old, new] for new in calls} for old in calls}
    changes = _changes(was, now, protocol.biomarkers[name])
    return Against(differences=differences, calls=crossed, changes=changes, subgroups=subgroups)


def _changes(was: pd.DataFrame, now: pd.DataFrame, biomarker: Endpoint) -> list[Change]:
    changed = was["call"] != now["call"]
    columns = now["case_id"], now["reference"], was["call"], now["call"], was["score"], now["score"]
    changes = [
        Change(
            case_id=case,
            reference=reference,
            effect=_effect(reference, old, new) if biomarker.calls_the_reference else "moved",
            was=old,
            now=new,
            score_was=None if math.isnan(old_score) else old_score,
            score_now=None if math.isnan(new_score) else new_score,
        )
        for case, reference, old, new, old_score, new_score in zip(*(c[changed].tolist() for c in columns), strict=True)
    ]
    return sorted(changes, key=lambda change: (get_args(Effect).index(change.effect), change.case_id))


def _effect(reference: str, was: str, now: str) -> Effect:
    undecided = (Call.INDETERMINATE, Call.NO_RESULT)
    if now == reference:
        return "newly_right"
    if now not in undecided:
        return "newly_wrong" if was in (reference, *undecided) else "still_wrong"
    if was in undecided:
        return "still_undecided"
    return "no_longer_called" if was == reference else "no_longer_wrong"


def _judge(protocol: ComparisonProtocol, criterion: NonInferiority, results: ComparedResults) -> Judgement:
    """The line of the baseline against which the candidate does worst, which passes only if all do."""
    rivals = protocol.rivals(criterion)
    lines = {role: judge_in_groups(protocol, criterion, results.baselines[role]) for role in rivals}
    role = min(rivals, key=lambda role: (lines[role].passed, lines[role].room))
    among = f" (the worst of {len(rivals)})" if len(rivals) > 1 else ""
    scope = [f"candidate minus {'each of ' if among else ''}{listed(rivals, len(rivals))}", lines[role].scope]
    several = ", ".join(filter(None, scope)) if among or lines[role].scope else None
    parts = [part.model_copy(update={"subject": f"{part.subject}, against {role}"}) for part in lines[role].parts]
    return lines[role].model_copy(
        update={"subject": f"candidate minus {role}{among}", "scope": several, "parts": parts}
    )
