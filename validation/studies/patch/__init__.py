"""`kind: patch`: train a model on regions, or take a frozen one, and judge it patch by patch."""

from pathlib import Path

import pandas as pd

from device.extras import require_extra
from validation.record.workspace import Workspace
from validation.studies.patch.analyse import analyse
from validation.studies.patch.plan import PatchPlan, describe, plan
from validation.studies.patch.protocol import PatchProtocol
from validation.studies.study import Study


def _collect(protocol: PatchProtocol, planned: PatchPlan, workspace: Workspace) -> dict[str, pd.DataFrame]:
    from validation.studies.patch.collect import collect  # brings in torch, which a report does not need

    return collect(protocol, planned, workspace)


def _write_samples(folder: Path) -> None:
    require_extra("slides", "A patch study")
    from validation.studies.patch.samples import write_samples

    write_samples(folder)


STUDY = Study(PatchProtocol, plan, describe, _collect, analyse, _write_samples)
