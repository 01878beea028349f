"""The bundle, the patches and the concepts of an explanation, checked before any network runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from device.bundle import Bundle, open_bundle
from device.scorer import Classifier
from device.settings import Preprocessing
from validation.analysis.listings import Listing
from validation.cohort.inputs import Inputs
from validation.develop.patches.listing import Files, expect, images_in, list_files
from validation.develop.patches.models import scorer_of
from validation.studies.explanation.protocol import ExplanationProtocol
from validation.studies.study import Plan
from validation.wording import counted, listed


@dataclass(frozen=True)
class ExplanationPlan(Plan):
    files: Files
    bundle: Bundle
    scorers: dict[str, Classifier]
    preprocessing: Preprocessing
    folders: dict[str, list[Path]]
    """The images of each concept that has its own."""


def plan(protocol: ExplanationProtocol, inputs: Inputs) -> ExplanationPlan:
    bundle = open_bundle(protocol.bundle)
    inputs.add(protocol.bundle, lambda _: bundle.digest)
    models = {name: scorer_of(bundle, name if protocol.explain else None) for name in protocol.subjects}
    for scorer, _ in models.values():
        scorer.timm_networks()  # refuses a model that cannot be looked into
    files = list_files(protocol, inputs)
    files.require([label for concept in protocol.concepts.values() for label in concept.labels or []], files.labels())
    folders = {name: images_in(concept.folder) for name, concept in protocol.concepts.items() if concept.folder}
    for name, images in folders.items():
        expect(images, name, inputs)
    cases = files.rows[["case_id", "site"]].drop_duplicates("case_id")
    cases = cases.merge(pd.DataFrame({"biomarker": protocol.subjects, "set": "explained"}), how="cross")
    scorers = {name: scorer for name, (scorer, _) in models.items()}
    return ExplanationPlan(cases, files, bundle, scorers, models[protocol.subjects[0]][1], folders)


def describe(protocol: ExplanationProtocol, plan: ExplanationPlan) -> Iterator[Listing]:
    files = counted(len(plan.files.rows), *(["slide"] if protocol.slides else ["patch", "patches"]))
    cases = counted(plan.cases["case_id"].nunique(), "case")
    yield Listing(
        "Patches", notes=[f"{listed(protocol.subjects)} of {plan.bundle.manifest.name}, on {files} of {cases}."]
    )
    sources = [
        (name, f"labelled {listed(concept.labels)}" if concept.labels else counted(len(plan.folders[name]), "image"))
        for name, concept in protocol.concepts.items()
    ]
    yield Listing("Concepts", ["Concept", "Examples"], sources)
