"""Keeps each slide's features, so that a new head on the same encoder decodes no slide and runs no encoder."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from device.files import staged
from device.slide.files import slide_hash
from device.types import TileCounts, TileOutputs


@dataclass(frozen=True)
class FeatureCache:
    """One file for each slide and encoder."""

    folder: Path
    context: str
    """Identifies all else that features depend on: the tiles, their checks, the arithmetic and the code."""
    computations: Sequence[str]

    def read(self, slide: Path) -> TileOutputs | None:
        values = {}
        try:
            digest = slide_hash(slide)
            for computation in self.computations:
                with safe_open(self._entry(digest, computation), "numpy") as file:
                    values[computation], xy = file.get_tensor("values"), file.get_tensor("xy")
                    about = json.loads(file.metadata()["about"])
        except (OSError, ValueError, SafetensorError):  # absent or damaged: the slide is read again
            return None
        return TileOutputs(xy, about["side"], values, TileCounts(**about["quality"]), about["mpp"])

    def write(self, digest: str, outputs: TileOutputs) -> None:
        about = json.dumps({"side": outputs.side, "quality": dict(outputs.quality or {}), "mpp": outputs.mpp})
        for computation, values in outputs.values.items():
            arrays: dict[str, NDArray[Any]] = {
                "values": np.ascontiguousarray(values),
                "xy": np.ascontiguousarray(outputs.xy),
            }
            with staged(self._entry(digest, computation)) as partial:
                try:
                    save_file(arrays, partial, metadata={"about": about})
                except SafetensorError as error:
                    raise OSError(f"{self.folder}: features cannot be kept there. {error}") from None

    def _entry(self, digest: str, computation: str) -> Path:
        key = hashlib.sha256(json.dumps([self.context, digest, computation]).encode()).hexdigest()
        return self.folder / key[:2] / f"{key}.safetensors"
