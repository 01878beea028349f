"""`kind: patch`: train a model on regions, or take a frozen one, and judge it patch by patch."""

from pathlib import Path

import pandas as pd

from validation.protocol.patch import PatchProtocol
from validation.record.workspace import Workspace
from validation.studies.patch.analysis import PatchResults, analyse
from validation.studies.patch.planning import PatchPlan, describe, plan
from validation.studies.study import Study


def collect(protocol: PatchProtocol, plan: PatchPlan, workspace: Workspace) -> dict[str, pd.DataFrame]:
    from validation.studies.patch import collection  # brings in torch

    return collection.collect(protocol, plan, workspace)


def samples(folder: Path) -> None:
    from validation.studies.patch.sample import write_samples

    write_samples(folder)


STUDY = Study(PatchProtocol, PatchResults, plan, describe, collect, analyse, samples)
