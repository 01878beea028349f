"""A test case was used by no component on its biomarker's path."""

from collections.abc import Mapping, Sequence

import pandas as pd

from device.errors import InputError
from device.provenance import Use
from validation.record.devices import Tested
from validation.wording import counted, listed


def check_independence(
    tested: Tested, uses: Mapping[str, Sequence[Use]], test: pd.DataFrame, accept_shared_sites: str | None
) -> Tested:
    problems, shared, undeclared = [], set[str](), set[str]()
    for biomarker, components in uses.items():
        for use in components:
            developed = f"{tested.name}: the {use.component} of {biomarker} was developed on"
            if use.cases:
                problems.append(f"{developed} {counted(len(use.cases), 'test case')}: {listed(use.cases)}.")
            if use.slides:
                copies = test["case_id"][test["slide_hash"].isin(use.slides)].unique()
                problems.append(f"{developed} slides identical to those of the test cases {listed(copies)}.")
            # Calibration shares the study's labs by design.
            calibration = use.component == "thresholds"
            shared.update(() if calibration else use.sites)
            undeclared.update(
                kind for kind in use.undeclared if kind == "cases" or (kind == "sites" and not calibration)
            )
    if problems:
        raise InputError(*problems, "Leave them out of the test set, with an `exclude` rule on the case table.")
    if shared and not accept_shared_sites:
        raise InputError(
            f"{tested.name} was trained on {counted(len(shared), 'site')} of the test set: {listed(sorted(shared))}.",
            "Exclude them, or give a reason under `accept_shared_sites`, which page one then prints.",
        )
    unverified = None
    if undeclared:
        unverified = f"the model does not declare all the {listed(sorted(undeclared))} it was developed on"
    elif (test["site"] == "").any():
        unverified = "not every test case has a known site"
    return tested.model_copy(update={"unverified": unverified, "shared_sites": listed(sorted(shared), 40) or None})
