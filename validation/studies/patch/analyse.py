"""The results of a patch study, from its tables alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from device.schema import Frozen
from validation.analysis.caveats import about_judging, repeated_slides
from validation.analysis.criteria import judge
from validation.analysis.results import Results
from validation.cohort.cases import SYNTHETIC
from validation.record.devices import Tested
from validation.record.tables import Tables, numbers, rows_of
from validation.stats.auc import roc
from validation.stats.clustered import clustered_auc, clustered_proportion
from validation.stats.estimate import Estimate, Intervals
from validation.studies.patch.protocol import PatchProtocol
from validation.wording import counted, listed

TASKS = {
    "invasive": (("tumour", "positive", "negative"), ("other",)),
    "biomarker": (("positive",), ("negative",)),
}
"""The reference classes that each score should put high, and low."""
SETS = ("train", "validation", "stage_2", "test", "unused")


class SlideCut(Frozen):
    """A row of `slides.csv`: how many patches of each class a slide gave."""

    case_id: str
    slide: str
    set: str
    slide_hash: str | None = None
    tumour: int = 0
    positive: int = 0
    negative: int = 0
    other: int = 0
    failure: str | None = None
    quality: float | None = None
    """Of the alignment, if the regions were drawn on another section."""
    residual: float | None = None


class Mistakes(Frozen):
    task: str
    side: Literal["missed", "false"]
    picture: str


class Task(Frozen):
    metrics: dict[str, Estimate]
    roc: list[tuple[float, float]]
    patches: int
    cases: int


class SetSize(Frozen):
    cases: int
    slides: int
    patches: dict[str, int]


class Label(Frozen):
    label: str
    used_as: str | None = None
    count: int


class Alignments(Frozen):
    tried: int
    failed: int
    lowest_quality: float | None
    median_quality: float | None
    largest_residual: float | None


class FittedStage(Frozen):
    positive: int
    negative: int
    unscored: int
    """Slides without a result, which it was not fitted on."""
    coefficients: list[float]
    intercept: float


class PatchResults(Results):
    biomarker: str
    tasks: dict[str, Task]
    confusion: dict[str, dict[str, int]]
    """Test patches by reference class, then by call."""
    sets: dict[str, SetSize]
    labels: list[Label]
    unusable: list[SlideCut]
    alignments: Alignments | None
    epochs: list[int]
    """The one that was kept of each network that this run trained."""
    stage_2: FittedStage | None
    mistakes: list[Mistakes]


def analyse(protocol: PatchProtocol, tables: Tables) -> PatchResults:
    cases, patches, slides = tables["cases"], tables["patches"], rows_of(tables["slides"], SlideCut)
    classes = list(protocol.classes.labels)
    tasks = {name: _task(patches, name, protocol.intervals) for name in (TASKS if protocol.biomarker else ["invasive"])}
    metrics = {f"{name}_{metric}": value for name, task in tasks.items() for metric, value in task.metrics.items()}
    criteria = [judge(criterion, metrics[criterion.metric]) for criterion in protocol.acceptance]
    [tested] = rows_of(tables["devices"], Tested)
    calls = np.where(numbers(patches["biomarker"]) >= 0.5, "positive", "negative") if protocol.biomarker else "tumour"
    pairs = Counter(zip(patches["reference"], np.where(patches["called_invasive"] == "1", calls, "other"), strict=True))
    test_slides = tables["slides"].query("set == 'test' and slide_hash != ''").assign(call="")
    return PatchResults(
        kind=protocol.kind,
        protocol=protocol.id,
        criteria=criteria,
        failures=list(repeated_slides(test_slides)),
        caveats=[*about_judging(criteria, protocol.intervals), *_caveats(protocol, tables, slides, tested)],
        limitations=list(_limitations(protocol, tasks["invasive"])),
        devices=[tested],
        synthetic=bool((cases[SYNTHETIC] == "True").any()),
        biomarker=protocol.subject,
        tasks=tasks,
        confusion={truth: {call: pairs[truth, call] for call in classes} for truth in classes},
        sets={name: _size(name, cases, slides, classes) for name in SETS if name in set(cases["set"])},
        labels=rows_of(tables["labels"].rename(columns={"class": "used_as"}), Label),
        unusable=[slide for slide in slides if slide.failure],
        alignments=_alignments(slides),
        epochs=tables["curves"].query("kept == '1'")["epoch"].tolist() if "curves" in tables else [],
        stage_2=_second_stage(tables) if "stage_2" in tables else None,
        mistakes=rows_of(tables["mistakes"], Mistakes),
    )


def _task(patches: pd.DataFrame, name: str, intervals: Intervals) -> Task:
    high, low = TASKS[name]
    patches = patches[patches["reference"].isin(high + low) & (patches[name] != "")]
    truth, scores = patches["reference"].isin(high).to_numpy(), numbers(patches[name])
    called = (patches["called_invasive"] == "1").to_numpy() if name == "invasive" else scores >= 0.5
    cases = patches["case_id"].to_numpy(dtype=str)
    metrics = {
        "auc": clustered_auc(truth, scores, cases, intervals.confidence),
        "sensitivity": clustered_proportion(called[truth], cases[truth], intervals),
        "specificity": clustered_proportion(~called[~truth], cases[~truth], intervals),
    }
    return Task(metrics=metrics, roc=roc(truth, scores), patches=len(patches), cases=len(set(cases)))


def _size(name: str, cases: pd.DataFrame, slides: Sequence[SlideCut], classes: Sequence[str]) -> SetSize:
    used = [slide for slide in slides if slide.set == name and not slide.failure]
    patches = {label: sum(getattr(slide, label) for slide in used) for label in classes}
    return SetSize(cases=int((cases["set"] == name).sum()), slides=len(used), patches=patches)


def _alignments(slides: Sequence[SlideCut]) -> Alignments | None:
    tried = [slide for slide in slides if slide.quality is not None]
    aligned = [slide for slide in tried if slide.failure != "alignment failed"]
    qualities = [slide.quality or 0 for slide in aligned]
    if not tried:
        return None
    return Alignments(
        tried=len(tried),
        failed=len(tried) - len(aligned),
        lowest_quality=min(qualities, default=None),
        median_quality=float(np.median(qualities)) if aligned else None,
        largest_residual=max((slide.residual or 0 for slide in aligned), default=None),
    )


def _second_stage(tables: Tables) -> FittedStage:
    histograms = tables["histograms"]
    scored = histograms[histograms["bin:0"] != ""]
    counts = Counter(scored.drop_duplicates("case_id")["reference"])
    return FittedStage(
        positive=counts["positive"],
        negative=counts["negative"],
        unscored=len(histograms) - len(scored),
        coefficients=numbers(tables["stage_2"]["coefficient"]).tolist(),
        intercept=numbers(tables["stage_2"]["intercept"])[0],
    )


def _caveats(protocol: PatchProtocol, tables: Tables, slides: Sequence[SlideCut], tested: Tested) -> Iterator[str]:
    cases, [rows] = tables["cases"], tables["rows"].astype(int).to_dict("records")
    if len(shared := cases["case_id"][cases["also_listed_in"] != ""]):
        yield (
            f"The table lists {counted(len(shared), 'case')} in more than one set: {listed(shared, 20)}. "
            f"Each was kept in its most held-out set, which dropped {counted(rows['held_out'], 'row')}."
        )
    if rows["by_rule"]:
        yield f"The protocol's rules leave out {counted(rows['by_rule'], 'row')} of the table."
    if lost := Counter(slide.failure for slide in slides if slide.failure and slide.set == "test"):
        reasons = listed(f"{reason} ({count})" for reason, count in sorted(lost.items()))
        yield f"No patch was judged on {counted(lost.total(), 'test slide')}: {reasons}."
    if unused := tables["labels"]["label"][tables["labels"]["class"] == ""].tolist():
        yield f"Labels that belong to no class, and were not judged: {listed(unused)}."
    if tested.unverified:
        yield f"Independence from training data is unverified: {tested.unverified}."
    if tested.shared_sites:
        reason = f" Reason: {protocol.accept_shared_sites}" if protocol.accept_shared_sites else ""
        yield f"Test and training data share sites ({tested.shared_sites}).{reason}"
    judged = {criterion.metric for criterion in protocol.acceptance}
    for task in TASKS if protocol.biomarker else ["invasive"]:
        if f"{task}_auc" not in judged and not {f"{task}_sensitivity", f"{task}_specificity"} <= judged:
            yield f"No criterion holds {task}_auc, or both sides of that task, so a constant answer would meet them."


def _limitations(protocol: PatchProtocol, invasive: Task) -> Iterator[str]:
    yield "These figures are about patches. What the model does for a patient takes a clinical study of its bundle."
    if protocol.slides:
        yield "Patches on the border between two classes have no reference, and were not judged. They are the hardest."
    if 0 < invasive.cases < 30:
        yield f"The test patches come from only {counted(invasive.cases, 'case')}, however many they are."
