"""The device calls every slide as it is, and again under each condition."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from PIL import Image

import device
from device.types import SlideResult
from validation.cohort.split import rank
from validation.record.tables import table_of
from validation.record.workspace import Workspace
from validation.scoring.from_bundle import BundleSource
from validation.studies.robustness.alterations import VERSION, alter_for
from validation.studies.robustness.plan import RobustnessPlan
from validation.studies.robustness.protocol import Condition, RobustnessProtocol
from validation.studies.robustness.results import Example
from validation.work.progress import console


def collect(protocol: RobustnessProtocol, plan: RobustnessPlan, workspace: Workspace) -> dict[str, pd.DataFrame]:
    source, test = plan.source, plan.test
    tested = source.verified(test)
    unaltered = source.score(test, workspace.scheduler)
    scored = unaltered[unaltered["call"] != "no_result"][test.columns]
    results = source.results(scored)
    altered = []
    for condition in protocol.alterations.conditions:
        console.print(f"With {condition}")
        found = _under(condition, source, scored, results).score(scored, workspace.scheduler)
        altered.append(found[["case_id", "biomarker", "score", "call", "no_result"]].assign(**condition._asdict()))
    tables = {
        "cases": pd.concat([unaltered, plan.cases.drop(index=test.index)]).sort_index(),
        "altered": pd.concat(altered),
        "devices": table_of([tested.model_copy(update={"synthetic": tested.synthetic or plan.cohort.synthetic})]),
        "thresholds": pd.DataFrame(
            [{"biomarker": name, **dict(source.thresholds(name))} for name in protocol.biomarkers]
        ),
        "values": plan.cohort.values,
        "rows": plan.rows,
    }
    return tables | {"examples": table_of(_examples(protocol, source, scored, workspace))} if len(scored) else tables


def _under(
    condition: Condition, source: BundleSource, cases: pd.DataFrame, results: list[SlideResult | None]
) -> BundleSource:
    if condition.alteration != "resolution_error":
        return source.altered(alter_for(condition), f"{condition!r} {VERSION}")
    # Stating a wrong resolution moves the whole grid of tiles, as a wrong one in the file would.
    found = zip(cases["case_id"], results, strict=True)
    stated = {case: result.mpp * (1 + condition.level) for case, result in found if result and result.mpp}
    frame = source.specimens.frame
    return replace(source, specimens=replace(source.specimens, frame=frame.assign(mpp=frame["case_id"].map(stated))))


def _examples(
    protocol: RobustnessProtocol, source: BundleSource, scored: pd.DataFrame, workspace: Workspace
) -> Iterator[Example]:
    """One tile under every condition. The seed picks its slide."""
    case = min(scored["case_id"], key=lambda case: rank(protocol.seed, "example", case))
    row = scored[scored["case_id"] == case].head(1)
    (slide,), (result,) = source.slides(row), source.results(row)
    assert slide and result and result.mpp and result.tile_scores
    model, places = device.load(source.bundle.folder), result.tile_scores.xy
    x, y = places[np.argmin(np.linalg.norm(places - np.median(places, axis=0), axis=1))].tolist()
    tile = model.tile_picture(slide.path, x, y, slide.mpp)
    pictures = {"unaltered": tile}
    for condition in protocol.alterations.conditions:
        pictures[str(condition)] = alter_for(condition)(tile)
    for number, (label, pixels) in enumerate(pictures.items()):
        path, picture = workspace.picture(f"example-{number:02}.png")
        Image.fromarray(pixels).save(path)
        yield Example(label=label, case_id=case, picture=picture)
