"""Every member is read and checked before any is run."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from device.errors import InputError, gather
from validation.analysis.listings import Listing
from validation.cohort.inputs import Inputs
from validation.protocol.criteria import unknown_name
from validation.protocol.text import place_of
from validation.record.record import FIRST_COLUMNS, member_folder
from validation.record.tables import numbers, read_csv
from validation.record.workspace import Workspace
from validation.studies import read_protocol
from validation.studies.suite.protocol import SuiteProtocol
from validation.workflow.prepare import Composite, Prepared, prepare


def plan(protocol: SuiteProtocol, inputs: Inputs) -> Composite:
    members = gather((name, partial(_member, name, path)) for name, path in protocol.members.items())
    ids = {name: [each.id for each in getattr(member.protocol, "acceptance", [])] for name, member in members.items()}
    cited = [pair for requirement in protocol.requirements for pair in requirement.cited]
    if problems := [line for name, id_ in cited for line in unknown_name(id_, f"a criterion of {name}", ids[name])]:
        raise InputError(*problems)
    cases = [
        member.plan.cases[["case_id", "set"]].assign(biomarker=f"{name}: " + member.plan.cases["biomarker"].astype(str))
        for name, member in members.items()
    ]
    return Composite(pd.concat(cases, ignore_index=True), members)


def _member(name: str, path: Path) -> Prepared:
    if not path.is_file():
        raise InputError(f"{place_of(name)}{path}: no such file.")
    if read_protocol(path).kind == "suite":
        raise InputError(f"{place_of(name)}{path} is a suite, and cannot be a member. List its members here.")
    return prepare(path)


def describe(protocol: SuiteProtocol, plan: Composite) -> Iterator[Listing]:
    for name, member in plan.members.items():
        for listing in member.study.describe(member.protocol, member.plan):
            yield replace(listing, title=f"{name}: {listing.title}")
    rows = [[each.id, ", ".join(f"{member}/{id_}" for member, id_ in each.cited)] for each in protocol.requirements]
    yield Listing("Requirements", ["id", "criteria"], rows)
    yield Listing(
        "Will fail",
        notes=[f"Requirement {each.id} has no evidence." for each in protocol.requirements if not each.cited],
    )


def collect(protocol: SuiteProtocol, plan: Composite, workspace: Workspace) -> dict[str, pd.DataFrame]:
    cases = pd.concat(
        read_csv(member_folder(workspace.folder, name) / "cases.csv")[FIRST_COLUMNS].assign(member=str(name))
        for name in plan.members
    )
    deviations = [(name, text) for name, member in plan.members.items() for text in member.protocol.deviations or []]
    return {
        "cases": cases.assign(score=numbers(cases["score"])),
        "deviations": pd.DataFrame(deviations, columns=["member", "deviation"]),
    }
