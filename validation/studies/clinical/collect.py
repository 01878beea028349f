"""Calibrate the device, then let it call the test set."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from validation.record.tables import table_of
from validation.record.workspace import BUNDLE, Workspace
from validation.scoring.source import Source
from validation.studies.clinical.fitting import fitted, stated
from validation.studies.clinical.plan import ClinicalPlan, needs_score
from validation.studies.clinical.protocol import ClinicalProtocol


def collect(protocol: ClinicalProtocol, plan: ClinicalPlan, workspace: Workspace) -> dict[str, pd.DataFrame]:
    cases, original = plan.cases, plan.source
    test = cases[cases["set"] == "test"]
    tested = original.verified(test)  # first, so that leakage stops the run before the slow part
    calibrated, tables = calibrate(protocol, original, cases[cases["set"].isin(["threshold", "fine_tune"])], workspace)
    if calibrated.identity.parent:
        tested = calibrated.verified(test)
    scored = calibrated.score(cases[needs_score(cases)], workspace.scheduler)
    if tested.parent:
        before = original.score(test, workspace.scheduler)
        scored = scored.assign(score_before=before["score"], call_before=before["call"])
    if protocol.device.bundle:
        from validation.studies.clinical.slides import collect_slides

        tables |= collect_slides(calibrated, scored, protocol.seed, workspace)
    cases = pd.concat([scored, cases.drop(index=scored.index)]).sort_index()
    return tables | {
        "cases": cases,
        "devices": table_of([tested.model_copy(update={"synthetic": tested.synthetic or plan.cohort.synthetic})]),
        "values": plan.cohort.values,
        "rows": pd.concat([plan.cohort.rows, original.rows(plan.cases)]),
    }


def calibrate(
    protocol: ClinicalProtocol, source: Source, calibration: pd.DataFrame, workspace: Workspace
) -> tuple[Source, dict[str, pd.DataFrame]]:
    tables, threshold_set = {}, None
    with TemporaryDirectory(dir=workspace.folder) as scratch:
        if len(tuning := calibration[calibration["set"] == "fine_tune"]):
            from validation.studies.clinical.slides import fine_tuned

            source, tables["fine_tuning"] = fine_tuned(
                source, tuning, protocol, Path(scratch, BUNDLE), workspace.scheduler
            )
        if protocol.thresholds.method == "fixed":
            chosen = [stated(protocol, name, source) for name in protocol.biomarkers]
        else:
            threshold_set = source.score(calibration[calibration["set"] == "threshold"], workspace.scheduler)
            chosen = [fitted(protocol, name, threshold_set) for name in protocol.biomarkers]
        thresholds = {row.biomarker: row.thresholds for row in chosen}
        source = source.with_thresholds(thresholds, threshold_set, workspace.folder / BUNDLE)
    return source, tables | {"thresholds": table_of(chosen)}
