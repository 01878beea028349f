"""A test case was used by no component on its biomarker's path."""

from collections.abc import Mapping, Sequence

import pandas as pd

from device.provenance import Use
from validation.findings import Stop, finding
from validation.record.devices import Tested
from validation.wording import listed


def check_independence(
    tested: Tested, uses: Mapping[str, Sequence[Use]], test: pd.DataFrame, accept_shared_sites: bool
) -> Tested:
    problems, shared, undeclared = [], set[str](), set[str]()
    for biomarker, components in uses.items():
        for use in components:
            about = {"device": tested.name, "component": use.component, "biomarker": biomarker}
            if use.cases:
                problems.append(finding("test-cases-leaked", **about, count=len(use.cases), cases=use.cases))
            if use.slides:
                copies = test["case_id"][test["slide_hash"].isin(use.slides)].unique()
                problems.append(finding("test-slides-leaked", **about, cases=copies))
            # Calibration shares the study's labs by design.
            calibration = use.component == "thresholds"
            shared.update(() if calibration else use.sites)
            undeclared.update(
                kind for kind in use.undeclared if kind == "cases" or (kind == "sites" and not calibration)
            )
    if problems:
        raise Stop(*problems)
    if shared and not accept_shared_sites:
        raise Stop(finding("sites-shared", device=tested.name, count=len(shared), sites=sorted(shared)))
    unverified = None
    if undeclared:
        unverified = "undeclared_" + "_and_".join(sorted(undeclared))
    elif (test["site"] == "").any():
        unverified = "unknown_sites"
    return tested.model_copy(update={"unverified": unverified, "shared_sites": listed(sorted(shared), 40) or None})
