"""`kind: robustness`: how far can slides stray before calls change?"""

import pandas as pd

from validation.record.workspace import Workspace
from validation.studies.robustness.analyse import analyse
from validation.studies.robustness.plan import RobustnessPlan, describe, plan
from validation.studies.robustness.protocol import RobustnessProtocol
from validation.studies.robustness.samples import write_samples
from validation.studies.study import Study


def _collect(protocol: RobustnessProtocol, planned: RobustnessPlan, workspace: Workspace) -> dict[str, pd.DataFrame]:
    from validation.studies.robustness.collect import collect  # brings in OpenCV, which a report does not need

    return collect(protocol, planned, workspace)


STUDY = Study(RobustnessProtocol, plan, describe, _collect, analyse, write_samples)
