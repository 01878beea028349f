"""`kind: explanation`: concepts, clusters and heatmaps of a frozen model of either family."""

from pathlib import Path

import pandas as pd

from validation.protocol.explanation import ExplanationProtocol
from validation.record.workspace import Workspace
from validation.studies.explanation.analysis import ExplanationResults, analyse
from validation.studies.explanation.planning import ExplanationPlan, describe, plan
from validation.studies.study import Study


def collect(protocol: ExplanationProtocol, plan: ExplanationPlan, workspace: Workspace) -> dict[str, pd.DataFrame]:
    from validation.studies.explanation import collection  # brings in torch

    return collection.collect(protocol, plan, workspace)


def samples(folder: Path) -> None:
    from validation.studies.explanation.sample import write_samples

    write_samples(folder)


STUDY = Study(ExplanationProtocol, ExplanationResults, plan, describe, collect, analyse, samples)
