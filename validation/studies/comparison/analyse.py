"""From a record's tables to its results."""

import math
from collections.abc import Mapping
from typing import get_args

import numpy as np
import pandas as pd

from device.decision import Call, Thresholds
from validation.analysis.caveats import repeated_slides
from validation.analysis.flow import RawValue, RowOutcome, trace
from validation.analysis.performance import Sample
from validation.analysis.weakest import judge_weakest
from validation.record.devices import Tested
from validation.record.tables import Tables, rows_of
from validation.stats.auc import roc
from validation.stats.differences import holm
from validation.stats.metrics import Metric
from validation.stats.paired import Answers, Paired, compare
from validation.studies.comparison import findings
from validation.studies.comparison.protocol import CANDIDATE, ComparisonProtocol
from validation.studies.comparison.results import (
    Against,
    BiomarkerResults,
    Change,
    ComparisonResults,
    DeviceResults,
    Difference,
    Edges,
    Effect,
    column_of,
)

Key = tuple[str, str, Metric]
"""Biomarker, baseline and metric."""


def analyse(protocol: ComparisonProtocol, tables: Tables) -> ComparisonResults:
    cases, devices = tables["cases"], rows_of(tables["devices"], Tested)
    test = cases[cases["set"] == "test"]
    samples = {
        (name, role): Sample.of(test[test["biomarker"] == name], "reference", *_columns(role))
        for name in protocol.biomarkers
        for role in protocol.devices
    }
    differences = _adjusted(_differences(protocol, samples))
    edges = {(row.biomarker, row.role): row for row in rows_of(tables["thresholds"], Edges)}

    def device(name: str, role: str) -> DeviceResults:
        sample, row = samples[name, role], edges[name, role]
        return DeviceResults(
            **dict(sample.performance(protocol.intervals, protocol.biomarkers[name].negative_only)),
            thresholds=Thresholds(negative=row.negative, positive=row.positive),
            roc=roc(sample.positive, sample.scores),
        )

    def against(name: str, role: str) -> Against:
        found = {metric: differences[name, role, metric] for metric in _metrics(protocol, name, role)}
        if not protocol.compares_calls(role, name):
            return Against(differences=found, calls=None, changes=[])
        was, now, rows = samples[name, role], samples[name, CANDIDATE], test[test["biomarker"] == name]
        return Against(differences=found, calls=_crossed(was, now), changes=_changes(rows, was, now))

    biomarkers = {
        name: BiomarkerResults(
            flow=trace(cases[cases["biomarker"] == name], protocol.cases),
            devices={role: device(name, role) for role in protocol.devices},
            baselines={role: against(name, role) for role in protocol.baselines},
        )
        for name in protocol.biomarkers
    }
    criteria = [
        judge_weakest(
            each.as_limit,
            {
                f"candidate minus {role}": differences[each.biomarker, role, each.metric].difference
                for role in protocol.rivals(each)
            },
        )
        for each in protocol.acceptance
    ]
    return ComparisonResults(
        kind=protocol.kind,
        protocol=protocol.id,
        criteria=criteria,
        failures=[*findings.failures(protocol, biomarkers), *repeated_slides(test)],
        caveats=[
            *findings.misread_scores(protocol, test),
            *findings.caveats(protocol, biomarkers, criteria, devices, samples),
        ],
        limitations=list(findings.limitations(protocol, biomarkers)),
        devices=devices,
        biomarkers=biomarkers,
        values=rows_of(tables["values"], RawValue),
        rows=rows_of(tables["rows"], RowOutcome),
    )


def _columns(role: str) -> tuple[str, str]:
    return column_of(role, "score"), column_of(role, "call")


def _metrics(protocol: ComparisonProtocol, name: str, role: str) -> list[Metric]:
    return protocol.biomarkers[name].metrics if protocol.compares_calls(role, name) else ["auc"]


def _differences(protocol: ComparisonProtocol, samples: Mapping[tuple[str, str], Sample]) -> dict[Key, Paired]:
    answers = {key: Answers(sample.scores, sample.calls) for key, sample in samples.items()}
    return {
        (name, role, metric): compare(
            metric, samples[name, role].positive, answers[name, CANDIDATE], answers[name, role], protocol.intervals
        )
        for name in protocol.biomarkers
        for role in protocol.baselines
        for metric in _metrics(protocol, name, role)
    }


def _adjusted(found: Mapping[Key, Paired]) -> dict[Key, Difference]:
    tests = {key: paired.p_value for key, paired in found.items() if paired.p_value is not None}
    adjusted = dict(zip(tests, holm(list(tests.values())), strict=True))
    return {key: Difference(**dict(paired), adjusted_p_value=adjusted.get(key)) for key, paired in found.items()}


def _crossed(was: Sample, now: Sample) -> dict[str, dict[str, int]]:
    calls = [call.value for call in Call]
    return {old: {new: int(np.sum((was.calls == old) & (now.calls == new))) for new in calls} for old in calls}


def _changes(cases: pd.DataFrame, was: Sample, now: Sample) -> list[Change]:
    changed = was.calls != now.calls
    columns = cases["case_id"], cases["reference"], was.calls, now.calls, was.scores, now.scores
    changes = [
        Change(
            case_id=case,
            reference=reference,
            effect=_effect(reference, old, new),
            was=old,
            now=new,
            score_was=None if math.isnan(old_score) else old_score,
            score_now=None if math.isnan(new_score) else new_score,
        )
        for case, reference, old, new, old_score, new_score in zip(*(c[changed].tolist() for c in columns), strict=True)
    ]
    return sorted(changes, key=lambda change: (get_args(Effect).index(change.effect), change.case_id))


def _effect(reference: str, was: str, now: str) -> Effect:
    definite = (Call.POSITIVE, Call.NEGATIVE)
    if now in definite:
        return "newly right" if now == reference else "newly wrong"
    if was in definite:
        return "no longer called" if was == reference else "no longer wrong"
    return "still undecided"
