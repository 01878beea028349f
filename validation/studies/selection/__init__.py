"""`kind: selection`: train a grid of models, compare them by a stated rule, and freeze the winners."""

import pandas as pd

from validation.protocol.selection import SelectionProtocol
from validation.record.workspace import Workspace
from validation.studies.selection.analyse import analyse
from validation.studies.selection.plan import SelectionPlan, describe, plan
from validation.studies.selection.results import SelectionResults
from validation.studies.selection.samples import samples
from validation.studies.study import Study


def collect(protocol: SelectionProtocol, planned: SelectionPlan, workspace: Workspace) -> dict[str, pd.DataFrame]:
    from validation.studies.selection.develop import develop  # loads torch, which a report does not need

    return develop(protocol, planned, workspace)


STUDY = Study(SelectionProtocol, SelectionResults, plan, describe, collect, analyse, samples)
