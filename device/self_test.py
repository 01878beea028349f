"""Scores a bundle's examples on the machine at hand."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from device.bundle import Bundle
from device.errors import SelfTestError
from device.examples import OwnerExample
from device.manifest import Manifest
from device.models.runtime import Runtime
from device.scoring import score_tiles
from device.types import Options, Refusal

Values = NDArray[np.uint8] | NDArray[np.float32]
"""Tiles, or their features."""


@dataclass(frozen=True)
class Agreement:
    """Of one example's score for one biomarker with the score that it should have."""

    example: int
    """Counted from 1."""
    biomarker: str
    expected: float
    found: float
    tolerance: float

    @property
    def difference(self) -> float:
        return float(np.nan_to_num(abs(self.found - self.expected), nan=1))

    @property
    def holds(self) -> bool:
        return self.difference <= self.tolerance

    def __str__(self) -> str:
        found = "has no score" if np.isnan(self.found) else f"scores {self.found:.4f}"
        return f"{self.biomarker} {found}, and should score {self.expected:.4f} to within {self.tolerance:g}"


def self_test(runtime: Runtime, bundle: Bundle, options: Options) -> list[Agreement]:
    chosen, agreements = options.biomarkers or bundle.manifest.biomarkers, []
    for number, example in enumerate(bundle.manifest.examples, 1):
        expected, tolerance = example.expected
        if names := tuple(name for name in expected if name in chosen):
            values = load(bundle.weights(example))["values"]
            found = score_example(runtime, bundle.manifest, example, values, replace(options, biomarkers=names))
            agreements += [Agreement(number, name, expected[name], found[name], tolerance) for name in names]
    if failed := [f"Example {found.example}: {found}." for found in agreements if not found.holds]:
        raise SelfTestError(bundle.folder, *failed)
    return agreements


def score_example(
    runtime: Runtime, manifest: Manifest, example: OwnerExample, values: Values, options: Options
) -> dict[str, float]:
    """By biomarker. NaN where there is no score."""
    chosen = manifest.select(options.biomarkers)
    try:
        if example.kind == "features":
            encoded = np.array(values, np.float32)[None]
            pooled = {name: biomarker.model.pool(encoded, runtime.run_head) for name, biomarker in chosen.items()}
        else:
            pooled = score_tiles(runtime, manifest, np.asarray(values, np.uint8), options)
    except Refusal:
        return dict.fromkeys(chosen, float("nan"))
    return {name: example.score_in(found) for name, found in pooled.items()}
