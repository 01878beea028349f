"""The device calls every scan."""

import pandas as pd

from validation.record.tables import table_of
from validation.record.workspace import BUNDLE, Workspace
from validation.studies.precision.plan import PrecisionPlan
from validation.studies.precision.protocol import PrecisionProtocol


def collect(protocol: PrecisionProtocol, plan: PrecisionPlan, workspace: Workspace) -> dict[str, pd.DataFrame]:
    stated = {name: each.stated_thresholds for name, each in protocol.biomarkers.items() if each.stated_thresholds}
    source = plan.source.with_thresholds(stated, None, workspace.folder / BUNDLE)
    tested = source.verified(plan.scans.assign(site=""))
    scans = source.score(plan.scans, workspace.scheduler)
    keys = ["case_id", "biomarker", "slide"]
    return {
        "cases": plan.cases.merge(scans[[*keys, "score", "call"]], how="left", on=keys),
        "scans": scans,
        "devices": table_of([source.after_scoring(tested)]),
        "thresholds": table_of(source.operating_points(protocol.biomarkers)),
        "rows": plan.rows,
    }
