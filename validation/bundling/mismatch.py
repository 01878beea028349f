"""Finds why a bundle misses its owner's scores, by trying the usual other ways to feed its networks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from device.errors import InputError
from device.examples import OwnerExample
from device.manifest import Manifest
from device.models.runtime import Runtime
from device.scorer import TileNetwork
from device.self_test import Agreement, Values, score_example
from device.settings import Resize
from device.types import Options

_RESIZES = (
    None,
    Resize(size=224),
    Resize(size=224, method="bicubic"),
    Resize(size=256, crop=224),
    Resize(size=256, method="bicubic", crop=224),
    Resize(size=299),
)
_IMAGENET = (0.485, 0.456, 0.406)
_SCALES = (
    (_IMAGENET, (0.229, 0.224, 0.225)),
    ((0, 0, 0), (1, 1, 1)),
    ((0.5,) * 3, (0.5,) * 3),
    ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)),  # CLIP's
    ((0, 0, 0), (0.00392157,) * 3),
    (_IMAGENET, (0.00392157,) * 3),
)
_EXAMPLES_TRIED, _TILES_TRIED = 3, 600
_MUCH_CLOSER, _CLOSE = 0.25, 0.03


@dataclass(frozen=True, eq=False)
class ScoredExample:
    """A new bundle's answer to one example."""

    source: Path
    example: OwnerExample
    sample: Values
    """All of its tiles, or some."""
    agreements: dict[str, Agreement]
    sample_scores: dict[str, float]


@dataclass(frozen=True)
class _Change:
    cause: str
    setting: str
    fields: dict[str, Any]


def likely_cause(name: str, attempts: list[ScoredExample], manifest: Manifest, runtime: Runtime) -> str:
    worst = sorted(attempts, key=lambda attempt: -attempt.agreements[name].difference)[:_EXAMPLES_TRIED]
    owners = np.array([attempt.agreements[name].expected for attempt in worst])
    tolerances = np.array([attempt.example.tolerance for attempt in worst])
    outputs = manifest.biomarkers[name].model.outputs
    opposite = [{"negative": "positive", "positive": "negative"}.get(output, output) for output in outputs]
    reverse = _Change("class order", f"`outputs: [{', '.join(opposite)}]`", {})
    least, best = min(_MUCH_CLOSER * worst[0].agreements[name].difference, _CLOSE), list[_Change]()
    for changes, scores in _alternatives(name, worst, manifest, runtime):
        for tried, found in ((changes, scores), ([*changes, reverse], 1 - scores)):
            misses = np.abs(found - owners)
            if tried and (misses <= tolerances).all():
                return f"{_advice(tried)} the scores agree."
            if len(tried) == 1 and misses.max() < least:  # of the many combinations, some come close by chance
                least, best = misses.max(), tried
    if best:
        return f"{_advice(best)} the difference falls to about {least:.2g}."
    tiling = " A slide's score also depends on where tiles are cut, on which are left out, and on stain normalisation."
    return (
        "No usual change of resize, channel order, scale or class order explains it. Compare the weights, `mean` and "
        "`std` with the owner's, and check that their model was in evaluation mode."
    ) + (tiling if any(attempt.example.kind == "slide" for attempt in worst) else "")


def _advice(changes: list[_Change]) -> str:
    causes, settings = (" and ".join(parts) for parts in zip(*((c.cause, c.setting) for c in changes), strict=True))
    return f"The likely cause is the {causes}: with {settings}"


def _alternatives(
    name: str, attempts: list[ScoredExample], manifest: Manifest, runtime: Runtime
) -> Iterator[tuple[list[_Change], np.ndarray[Any, Any]]]:
    """The examples' scores under other settings, the simplest first. A whole is taken to move as its sample does."""
    biomarker, options = manifest.biomarkers[name], Options(hardware="cpu", biomarkers=(name,))
    now = np.array([attempt.agreements[name].found for attempt in attempts])
    yield [], now
    if all(attempt.example.kind == "features" for attempt in attempts):
        return
    choices = [[None, *changes] for changes in _changes(biomarker.model.networks[0])]
    combinations = sorted(([change for change in chosen if change] for chosen in product(*choices)), key=len)
    affordable = max(_TILES_TRIED // sum(len(attempt.sample) for attempt in attempts), sum(map(len, choices)))
    for changes in combinations[1:affordable]:
        fields = {key: value for change in changes for key, value in change.fields.items()}
        networks = tuple(network.model_copy(update=fields) for network in biomarker.model.networks)
        other = biomarker.model_copy(update={"model": biomarker.model.model_copy(update={"networks": networks})})
        changed = manifest.model_copy(update={"biomarkers": {name: other}})
        try:
            moved = [
                score_example(runtime, changed, attempt.example, attempt.sample, options)[name]
                - attempt.sample_scores[name]
                for attempt in attempts
            ]
        except (InputError, RuntimeError, AssertionError, ValueError):  # the network takes no such size
            continue
        yield changes, now + moved


def _changes(network: TileNetwork) -> list[list[_Change]]:
    resizes = [
        _Change("resize", f"`resize: {resize}`" if resize else "no `resize`", {"resize": resize})
        for resize in _RESIZES
        if resize != network.resize
    ]
    channels = [_Change("channel order", f"`bgr: {str(not network.bgr).lower()}`", {"bgr": not network.bgr})]
    scales = [
        _Change("scale", f"`mean: {list(mean)}, std: {list(std)}`", {"mean": mean, "std": std})
        for mean, std in _SCALES
        if (mean, std) != (network.mean, network.std)
    ]
    return [resizes, channels, scales]
