"""Every member is read and checked before any is run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import permutations

import pandas as pd

from device.errors import InputError
from validation.analysis.listings import Listing, list_findings
from validation.cohort.header import folded
from validation.findings import Stop, finding
from validation.protocol.criteria import unknown_name
from validation.scoring.source import Source
from validation.studies.study import Plan, Prepared
from validation.studies.suite.protocol import SuiteProtocol


@dataclass(frozen=True)
class SuitePlan(Plan):
    members: Mapping[str, Prepared]


def plan(protocol: SuiteProtocol, members: Mapping[str, Prepared]) -> SuitePlan:
    ids = {
        name: [each.id for each in getattr(member.protocol, "acceptance", [])] or member.plan.own_criteria
        for name, member in members.items()
    }
    cited = [pair for requirement in protocol.requirements for pair in requirement.cited]
    cited = [(name, id_) for name, id_ in cited if ids[name] or not members[name].awaited]
    if problems := [line for name, id_ in cited for line in unknown_name(id_, f"a criterion of {name}", ids[name])]:
        raise InputError(*problems)
    _refuse_leaks(members)
    cases = [
        member.plan.cases[["case_id", "set"]].assign(biomarker=f"{name}: " + member.plan.cases["biomarker"].astype(str))
        for name, member in members.items()
    ]
    return SuitePlan(pd.concat(cases, ignore_index=True), members)


def _refuse_leaks(members: Mapping[str, Prepared]) -> None:
    """What one member says that a model was trained on holds for that model in every other."""
    for (one, first), (other, second) in permutations(members.items(), 2):
        declaring, tested, cases = first.plan.under_test, second.plan.under_test, second.plan.cases
        if not (declaring and tested and declaring.identity.name and _named(declaring) == _named(tested)):
            continue
        if leaked := declaring.declared_among(cases[cases["set"] == "test"], tested):
            raise Stop(finding("leaked-across-members", one=one, other=other, count=len(leaked), cases=leaked))


def _named(source: Source) -> tuple[str, str]:
    return folded(source.identity.name), folded(source.identity.version)


def describe(protocol: SuiteProtocol, plan: SuitePlan) -> Iterator[Listing]:
    for name, member in plan.members.items():
        for listing in member.describe():
            yield replace(listing, title=f"{name}: {listing.title}")
    rows = [[each.id, ", ".join(f"{member}/{id_}" for member, id_ in each.cited)] for each in protocol.requirements]
    yield Listing("Requirements", ["id", "criteria"], rows)
    untraced = [
        finding("requirement-untraced", requirement=each.id) for each in protocol.requirements if not each.cited
    ]
    yield from list_findings(untraced, protocol.accept)
