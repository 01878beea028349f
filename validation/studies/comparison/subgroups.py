"""The candidate against a baseline, within each group of cases."""

from collections.abc import Iterator, Mapping

import pandas as pd

from validation.analysis.criteria import Judgement, judge_throughout
from validation.endpoints.comparison import CANDIDATE
from validation.findings import Finding, finding
from validation.stats.estimate import Estimate
from validation.studies.comparison.protocol import ComparisonProtocol, NonInferiority
from validation.studies.comparison.results import Against, ComparedResults, InSubgroup


def break_down(
    protocol: ComparisonProtocol, name: str, role: str, answers: Mapping[str, pd.DataFrame]
) -> dict[str, list[InSubgroup]]:
    biomarker, terms = protocol.biomarkers[name], protocol.terms(name)
    criteria = [each for each in protocol.acceptance if each.biomarker == name and role in protocol.rivals(each)]
    fewest = min([protocol.smallest_subgroup, *(c.each_subgroup.min_cases for c in criteria if c.each_subgroup)])

    def within(group: str, rows: pd.DataFrame) -> InSubgroup:
        found = {}
        if len(rows) >= fewest:
            every = biomarker.differences(
                terms, rows, answers[role].loc[rows.index], protocol.compares_calls(role, name)
            )
            found = {criterion.key: every[criterion.key] for criterion in criteria}
        return InSubgroup(
            name=group, cases=len(rows), too_small=len(rows) < protocol.smallest_subgroup, differences=found
        )

    return {
        factor: [within(group, rows) for group, rows in protocol.subgroups_of(answers[CANDIDATE], factor).items()]
        for factor in (protocol.subgroups if criteria else ())
    }


def judge_in_groups(protocol: ComparisonProtocol, criterion: NonInferiority, against: Against) -> Judgement:
    measure, each = protocol.biomarkers[criterion.biomarker].measures[criterion.metric], criterion.each_subgroup
    factors = {
        factor: {
            group.name: group.differences[criterion.key].difference
            for group in against.subgroups[factor]
            if each and group.cases >= each.min_cases
        }
        for factor in (each.of if each else ())
    }
    return judge_throughout(
        criterion.as_limit(measure), against.differences[criterion.key].difference, factors, measure
    )


def about_subgroups(protocol: ComparisonProtocol, name: str, results: ComparedResults) -> Iterator[Finding]:
    factors = {factor: groups for each in results.baselines.values() for factor, groups in each.subgroups.items()}
    groups = [group for each in factors.values() for group in each]
    if small := sum(group.too_small for group in groups):
        yield finding("small-subgroups", biomarker=name, small=small, groups=len(groups))
    demands = {each.id: each.each_subgroup for each in protocol.acceptance if each.biomarker == name}
    for criterion, each in demands.items():
        if each and (few := [group.name for of in each.of for group in factors[of] if group.cases < each.min_cases]):
            yield finding("groups-not-judged", criterion=criterion, count=len(few), fewest=each.min_cases, groups=few)
    for role, against in results.baselines.items():
        if worse := _clearly_worse(protocol, name, against):
            yield finding("worse-in-subgroups", biomarker=name, role=role, groups=worse)


def _clearly_worse(protocol: ComparisonProtocol, name: str, against: Against) -> list[str]:
    """The groups whose whole interval lies beyond a margin."""
    biomarker, worse = protocol.biomarkers[name], []
    limits = [(c.key, c.as_limit(biomarker.measures[c.metric]).limits) for c in protocol.terms(name).criteria]
    for factor, groups in against.subgroups.items():
        for group in groups:
            found = [(group.differences[key].difference, sides) for key, sides in limits if key in group.differences]
            if any(_beyond(estimate, *sides) for estimate, sides in found):
                worse.append(f"{factor} {group.name}")
    return worse


def _beyond(estimate: Estimate, low: float | None, high: float | None) -> bool:
    if estimate.lower is None or estimate.upper is None:
        return False
    return (low is not None and estimate.upper < low) or (high is not None and estimate.lower > high)
