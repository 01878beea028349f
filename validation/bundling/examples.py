"""Holds a new bundle to the scores that its owner's own pipeline gave, and keeps the examples as a self-test."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import save

from device.bundle import Bundle, Weights
from device.errors import InputError
from device.examples import OwnerExample
from device.features.files import is_feature_file, read_features
from device.manifest import Manifest
from device.models.runtime import Runtime
from device.predict import Device
from device.scorer import Stored
from device.self_test import Agreement, Values, score_example
from device.types import Options, Pixels, Refusal
from validation.bundling.mismatch import ScoredExample, likely_cause
from validation.bundling.specification import ExampleSpec
from validation.wording import did_you_mean

KEPT = 16
"""Tiles of each example that stay in the bundle, so that it stays small and its self-test quick."""
_PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
_SHOWN = 5


@dataclass(frozen=True)
class _Draft(Bundle):
    """A bundle that is not yet written."""

    files: Weights

    def weights(self, part: Stored) -> bytes:
        return self.files[part.weights]


def proven(specs: list[ExampleSpec], manifest: Manifest, weights: Weights) -> tuple[OwnerExample, ...]:
    """The examples as the bundle will hold them, or an error with those that it misses and the likely cause."""
    scoring = _Examiner(manifest, weights)
    attempts, problems = [], []
    for number, spec in enumerate(specs, 1):
        try:
            attempts.append(scoring.attempt(number, spec))
        except (InputError, Refusal) as error:
            problems.append(f"{spec.source}: {error}")
    for name in manifest.biomarkers:
        own = [attempt for attempt in attempts if name in attempt.agreements]
        if missed := [attempt for attempt in own if not attempt.agreements[name].holds]:
            problems.append(f"{name} misses {len(missed):,} of its {len(own):,} examples, so it is not the same model.")
            problems += [f"  {attempt.source}: {attempt.agreements[name]}." for attempt in missed[:_SHOWN]]
            problems.append(likely_cause(name, own, manifest, scoring.runtime))
    if problems:
        raise InputError(*problems)
    return tuple(attempt.example for attempt in attempts)


class _Examiner:
    def __init__(self, manifest: Manifest, weights: Weights) -> None:
        self._manifest, self._weights = manifest, weights
        self._device = Device(_Draft(Path(), manifest, "", weights))
        self.runtime = Runtime(self._device.bundle.weights)

    def attempt(self, number: int, spec: ExampleSpec) -> ScoredExample:
        known = self._manifest.biomarkers
        if unknown := [name for name in spec.scores if name not in known]:
            raise InputError(*(f'"{name}" is not a biomarker.{did_you_mean(name, known)}' for name in unknown))
        options = Options(hardware="cpu", biomarkers=tuple(map(str, spec.scores)))
        kind = "tile" if spec.tile else "tiles" if spec.tiles else "slide"
        example = OwnerExample.model_validate(
            {"kind": "features" if spec.slide and is_feature_file(spec.slide) else kind, "weights": "0" * 64}
            | {"scores": spec.scores, "tolerance": spec.tolerance}
        )

        def score(values: Values) -> dict[str, float]:
            return score_example(self.runtime, self._manifest, example, values, options)

        if spec.slide:
            found, sample = self._whole_slide(spec.slide, spec.mpp, options)
        else:
            tiles = self._pictures([spec.tile] if spec.tile else spec.tiles or [])
            found, sample = score(tiles), _spread(tiles)
        whole = not spec.slide and len(tiles) <= KEPT
        of_sample = found if whole else score(sample)
        rounded = {name: round(value, 4) for name, value in of_sample.items() if not np.isnan(value)}
        stored = self._weights.add_file(save({"values": np.ascontiguousarray(sample)}))
        return ScoredExample(
            spec.source,
            example.model_copy(update={"weights": stored, "sample_scores": None if whole else rounded}),
            sample,
            {name: Agreement(number, name, owner, found[name], spec.tolerance) for name, owner in spec.scores.items()},
            of_sample,
        )

    def _whole_slide(self, slide: Path, mpp: float | None, options: Options) -> tuple[dict[str, float], Values]:
        result = self._device.predict(slide, options, mpp=mpp)
        if result.status == "no_result":
            raise InputError(f"the bundle gives it no result. {result.message}")
        found = {name: np.nan if call.score is None else call.score for name, call in result.biomarkers.items()}
        if result.features:
            outputs, _ = read_features(slide, self._manifest.select(found), self._manifest.preprocessing.tiles)
            [[features]] = outputs.values.values()
            return found, _spread(features)
        return found, np.concatenate([batch.pixels for batch in self._device.tiles(slide, mpp, KEPT)])

    def _pictures(self, paths: list[Path]) -> Pixels:
        size, tiles = self._manifest.preprocessing.tiles.size, []
        for path in paths:
            files = sorted(file for file in path.glob("[!.]*") if file.suffix.lower() in _PICTURES)
            for file in files or [path]:
                try:
                    with Image.open(file) as picture:
                        if picture.size != (size, size):
                            raise InputError(
                                f"{file.name} is {picture.width} x {picture.height} pixels, and the bundle's tiles are "
                                f"{size} x {size}. Give tiles as they were cut from the slide, before any resizing."
                            )
                        tiles.append(np.asarray(picture.convert("RGB")))
                except (OSError, Image.DecompressionBombError):
                    cause = "is not a picture, or a folder of them" if file.exists() else "does not exist"
                    raise InputError(f"{file.name} {cause}.") from None
        return np.stack(tiles)


def _spread(values: Values) -> Values:
    return values[:: math.ceil(len(values) / KEPT)]
