"""Every member is read and checked before any is run."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from device.errors import InputError
from validation.analysis.listings import Listing, list_findings
from validation.findings import finding
from validation.protocol.criteria import unknown_name
from validation.studies.study import Plan, Prepared
from validation.studies.suite.protocol import SuiteProtocol


@dataclass(frozen=True)
class SuitePlan(Plan):
    members: Mapping[str, Prepared]


def plan(protocol: SuiteProtocol, members: Mapping[str, Prepared]) -> SuitePlan:
    ids = {name: [each.id for each in getattr(member.protocol, "acceptance", [])] for name, member in members.items()}
    cited = [pair for requirement in protocol.requirements for pair in requirement.cited]
    if problems := [line for name, id_ in cited for line in unknown_name(id_, f"a criterion of {name}", ids[name])]:
        raise InputError(*problems)
    cases = [
        member.plan.cases[["case_id", "set"]].assign(biomarker=f"{name}: " + member.plan.cases["biomarker"].astype(str))
        for name, member in members.items()
    ]
    return SuitePlan(pd.concat(cases, ignore_index=True), members)


def describe(protocol: SuiteProtocol, plan: SuitePlan) -> Iterator[Listing]:
    for name, member in plan.members.items():
        for listing in member.study.describe(member.protocol, member.plan):
            yield replace(listing, title=f"{name}: {listing.title}")
    rows = [[each.id, ", ".join(f"{member}/{id_}" for member, id_ in each.cited)] for each in protocol.requirements]
    yield Listing("Requirements", ["id", "criteria"], rows)
    untraced = [
        finding("requirement-untraced", requirement=each.id) for each in protocol.requirements if not each.cited
    ]
    yield from list_findings(untraced, protocol.accept)
