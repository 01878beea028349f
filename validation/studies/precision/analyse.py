"""From a record's tables to its results."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from device.decision import Call, Thresholds
from validation.analysis.caveats import about_device, about_judging
from validation.analysis.criteria import judge
from validation.analysis.flow import RowOutcome
from validation.record.devices import Tested
from validation.record.tables import Tables, numbers, rows_of
from validation.stats.agreement import agreement, components
from validation.stats.clustered import clustered_proportion
from validation.stats.estimate import Estimate, Intervals, mean
from validation.studies.precision.design import IN_STUDY, design_remarks, factor_column, pair_sets
from validation.studies.precision.protocol import ALL, PrecisionProtocol
from validation.studies.precision.results import Across, BiomarkerResults, CaseScans, FactorLevel, PrecisionResults
from validation.wording import counted, listed

Biomarkers = Mapping[str, BiomarkerResults]
NEAR = 2
"""A case within so many standard deviations of a threshold is one whose call could change."""


def analyse(protocol: PrecisionProtocol, tables: Tables) -> PrecisionResults:
    scans, (tested,) = (
        tables["scans"].assign(score=numbers(tables["scans"]["score"])),
        rows_of(tables["devices"], Tested),
    )
    thresholds = rows_of(tables["thresholds"].drop(columns="biomarker"), Thresholds)
    biomarkers = {
        name: _biomarker(protocol, edges, scans[scans["biomarker"] == name])
        for name, edges in zip(protocol.biomarkers, thresholds, strict=True)
    }
    criteria = [
        judge(each, biomarkers[each.biomarker].across[each.across].metrics[each.metric], _subject(each.across))
        for each in protocol.acceptance
    ]
    caveats = [
        *_about_calls(biomarkers),
        *design_remarks(protocol, scans.drop_duplicates(["case_id", "slide"])),
        *about_judging(criteria, protocol.intervals),
        *about_device(tested, protocol.device),
        *_about_exclusions(tables),
    ]
    return PrecisionResults(
        kind=protocol.kind,
        protocol=protocol.id,
        criteria=criteria,
        failures=list(_failures(biomarkers, scans)),
        caveats=caveats,
        limitations=list(_limitations(protocol, biomarkers)),
        devices=[tested],
        biomarkers=biomarkers,
        rows=rows_of(tables["rows"], RowOutcome),
    )


def _subject(across: str) -> str | None:
    return None if across == ALL else f"across {across}"


def _biomarker(protocol: PrecisionProtocol, thresholds: Thresholds, scans: pd.DataFrame) -> BiomarkerResults:
    intervals = protocol.intervals
    scores, calls = scans["score"].to_numpy(float), scans["call"].to_numpy(str)
    factors = {factor: scans[factor_column(factor)].to_numpy(str) for factor in protocol.factors}
    return BiomarkerResults(
        thresholds=thresholds,
        calls=_tally(scans["call"]),
        no_result_rate=_no_result_rate(scans, intervals),
        across={
            across: Across(
                cases=len(np.unique(pairs.case)),
                pairs=len(pairs.case),
                metrics=agreement(pairs, scores, calls, intervals),
            )
            for across, pairs in pair_sets(protocol, scans).items()
        },
        components=components(scans["case_id"].to_numpy(str), scores, factors),
        levels={
            factor: {
                level: _level(scans[levels == level], scans[levels != level], intervals) for level in np.unique(levels)
            }
            for factor, levels in factors.items()
        },
        cases=_cases(scans),
    )


def _tally(calls: "pd.Series[str]") -> dict[str, int]:
    made = Counter(calls.tolist())
    return {call.value: made[call] for call in Call if made[call]}


def _no_result_rate(scans: pd.DataFrame, intervals: Intervals) -> Estimate:
    return clustered_proportion(
        scans["call"].to_numpy(str) == Call.NO_RESULT, scans["case_id"].to_numpy(str), intervals
    )


def _level(here: pd.DataFrame, elsewhere: pd.DataFrame, intervals: Intervals) -> FactorLevel:
    offsets = here.groupby("case_id")["score"].mean() - elsewhere.groupby("case_id")["score"].mean()
    return FactorLevel(
        scans=len(here),
        no_result_rate=_no_result_rate(here, intervals),
        offset=mean(offsets.to_numpy(float), intervals.confidence),
    )


def _cases(scans: pd.DataFrame) -> list[CaseScans]:
    by_case = scans.groupby("case_id")
    spread = by_case.agg(lowest=("score", "min"), mean=("score", "mean"), highest=("score", "max"))
    calls = {str(case): _tally(made) for case, made in by_case["call"]}
    rows = spread.sort_values("mean", kind="stable").replace({np.nan: None}).to_dict("index")
    return [CaseScans.model_validate({"case_id": case, "calls": calls[str(case)], **row}) for case, row in rows.items()]


def _failures(biomarkers: Biomarkers, scans: pd.DataFrame) -> Iterator[str]:
    for name, results in biomarkers.items():
        if not results.calls.keys() & {Call.POSITIVE, Call.NEGATIVE}:
            yield f"No scan got a definite {name} call, so their agreement shows nothing."
    if "slide_hash" in scans:
        scored = scans[scans["call"] != Call.NO_RESULT].drop_duplicates(["case_id", "slide"])
        if len(copies := scored["slide"][scored["slide_hash"].duplicated(keep=False)]):
            yield f"Byte-identical files are copies, and not repeat scans: {listed(copies)}."


def _about_calls(biomarkers: Biomarkers) -> Iterator[str]:
    for name, results in biomarkers.items():
        sd = results.across[ALL].metrics["score_sd"].value
        edges = [edge for _, edge in results.thresholds if edge is not None]
        means = np.array([case.mean for case in results.cases if case.mean is not None])
        if len(results.calls) == 1:
            yield f"Every scan got the same {name} call, so a constant answer would agree as well."
        if sd == 0:
            yield f"All scans of a case have the very same {name} score. Check that they are separate scans."
        elif sd and not (abs(np.subtract.outer(means, edges)) <= NEAR * sd).any():
            yield f"No {name} case scores within {NEAR} standard deviations of a threshold, where calls change."
        if missing := results.no_result_rate.numerator:
            yield f"{counted(missing, 'scan')} had no {name} result. Such a scan agrees with none, and adds to no SD."


def _about_exclusions(tables: Tables) -> Iterator[str]:
    for row in rows_of(tables["rows"], RowOutcome):
        if row.outcome not in (IN_STUDY, "a further tile of a slide, in its mean"):
            yield f"Left out ({row.outcome}): {counted(row.count, 'row')}."


def _limitations(protocol: PrecisionProtocol, biomarkers: Biomarkers) -> Iterator[str]:
    yield "Agreement between scans does not show that the calls are right. That takes a clinical study."
    yield "Agreement depends on how many cases score near a threshold, so it holds for this panel of cases only."
    if protocol.factors:
        yield f"The intervals allow for other cases, and not for other levels of {listed(protocol.factors)}."
    if protocol.device.scores:
        yield "The scores came from a table. That the named model gave them for separate scans was not observed."
    for name, results in biomarkers.items():
        if tangled := [factor for factor, sd in results.components.factors.items() if sd is None]:
            yield f"The design cannot separate the share of {listed(tangled)} in the variance of {name} scores."
