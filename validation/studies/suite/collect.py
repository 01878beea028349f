"""The members' records are already in the suite's. Its own tables gather their cases and deviations."""

import pandas as pd

from validation.record.record import FIRST_COLUMNS, member_folder
from validation.record.tables import numbers, read_csv
from validation.record.workspace import Workspace
from validation.studies.suite.plan import SuitePlan
from validation.studies.suite.protocol import SuiteProtocol


def collect(protocol: SuiteProtocol, plan: SuitePlan, workspace: Workspace) -> dict[str, pd.DataFrame]:
    cases = pd.concat(
        read_csv(member_folder(workspace.folder, name) / "cases.csv")[FIRST_COLUMNS].assign(member=str(name))
        for name in plan.members
    )
    deviations = [(name, text) for name, member in plan.members.items() for text in member.protocol.deviations or []]
    return {
        "cases": cases.assign(score=numbers(cases["score"])),
        "deviations": pd.DataFrame(deviations, columns=["member", "deviation"]),
    }
