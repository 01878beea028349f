"""`kind: explanation`: concepts, clusters and heatmaps of a frozen model of either family."""

from pathlib import Path

import pandas as pd

from device.extras import require_extra
from validation.record.workspace import Workspace
from validation.studies.explanation.analyse import analyse
from validation.studies.explanation.plan import ExplanationPlan, describe, plan
from validation.studies.explanation.protocol import ExplanationProtocol
from validation.studies.study import Study


def _collect(protocol: ExplanationProtocol, planned: ExplanationPlan, workspace: Workspace) -> dict[str, pd.DataFrame]:
    from validation.studies.explanation.collect import collect  # brings in torch, which a report does not need

    return collect(protocol, planned, workspace)


def _write_samples(folder: Path) -> None:
    require_extra("slides", "An explanation study")
    from validation.studies.explanation.samples import write_samples

    write_samples(folder)


STUDY = Study(ExplanationProtocol, plan, describe, _collect, analyse, _write_samples)
