"""Score every case, and fit."""

import pandas as pd

from validation.record.tables import table_of
from validation.record.workspace import BUNDLE, Workspace
from validation.studies.origins import for_later_studies
from validation.studies.thresholds.plan import ThresholdsPlan
from validation.studies.thresholds.protocol import ThresholdsProtocol


def collect(protocol: ThresholdsProtocol, plan: ThresholdsPlan, workspace: Workspace) -> dict[str, pd.DataFrame]:
    scored = plan.source.score(plan.threshold_set, workspace.scheduler)
    points = [
        biomarker.fit(name, protocol.thresholds, scored[scored["biomarker"] == name])
        for name, biomarker in protocol.biomarkers.items()
    ]
    thresholds = {point.biomarker: point.thresholds for point in points}
    fitted = plan.source.with_thresholds(thresholds, scored, workspace.folder / BUNDLE)
    called, device = (
        fitted.score(plan.threshold_set, workspace.scheduler),
        fitted.after_scoring(fitted.identity.described_as(protocol.device.described)),
    )
    return {
        "cases": pd.concat([called, plan.cases.drop(index=called.index)]).sort_index(),
        "devices": table_of([device.model_copy(update={"synthetic": device.synthetic or plan.cohort.synthetic})]),
        "thresholds": table_of(points),
        "trained_in_threshold_set": plan.source.trained_on(plan.threshold_set),
        "values": plan.cohort.values,
        "rows": plan.rows,
        **for_later_studies(plan.source),
    }
