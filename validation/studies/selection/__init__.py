"""`kind: selection`: train a grid of models, compare them by a stated rule, and freeze the winners."""

from pathlib import Path

import pandas as pd

from device.extras import require_extra
from validation.record.workspace import Workspace
from validation.studies.selection.analyse import analyse
from validation.studies.selection.plan import SelectionPlan, describe, plan
from validation.studies.selection.protocol import SelectionProtocol
from validation.studies.study import Study


def _collect(protocol: SelectionProtocol, planned: SelectionPlan, workspace: Workspace) -> dict[str, pd.DataFrame]:
    from validation.studies.selection.collect import collect  # brings in torch, which a report does not need

    return collect(protocol, planned, workspace)


def _write_samples(folder: Path) -> None:
    require_extra("slides", "A selection study")
    from validation.studies.selection.samples import write_samples

    write_samples(folder)


STUDY = Study(SelectionProtocol, plan, describe, _collect, analyse, _write_samples)
