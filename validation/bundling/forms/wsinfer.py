"""A WSInfer model's folder: timm weights, and a file that says how tiles are cut and fed."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from device.bundle import Weights
from device.errors import InputError
from device.schema import LocalPath
from device.scorer import Output, TileNetwork
from device.settings import Tiles
from validation.bundling.forms.base import NetworkForm, read_file
from validation.bundling.forms.timm import TimmForm
from validation.wording import listed

_ABSENCE = re.compile(r"other|normal|benign|neg|negative|wild.?type|wt|no(n|t)?[ _-].*|non?(tumou?r|tils?|mets)")
"""Names of a class that means that the thing sought is not there."""


class _Step(BaseModel):
    name: Literal["Resize", "ToTensor", "Normalize"]
    arguments: dict[str, Any] | None = None


class _Config(BaseModel):
    spec_version: Literal["1.0"]
    architecture: str
    class_names: list[str]
    patch_size_pixels: int
    spacing_um_px: float
    transform: list[_Step]


class WsinferForm(NetworkForm):
    wsinfer: LocalPath
    """A folder with config.json and model.safetensors."""

    def networks(self, weights: Weights) -> list[tuple[Path, TileNetwork]]:
        config, state = self._config(), self.wsinfer / "model.safetensors"
        if not state.exists():
            raise InputError(f"{state} does not exist. TorchScript holds code, and is never loaded.")
        steps = {step.name: step.arguments or {} for step in config.transform}
        resize, scale = steps.get("Resize"), steps.get("Normalize", {"mean": (0, 0, 0), "std": (1, 1, 1)})
        order = " ".join(step.name for step in config.transform)
        if not re.fullmatch("(Resize )?ToTensor( Normalize)?", order) or set(resize or {}) - {"size"}:
            raise InputError(f"{self._file}: the transform must be any Resize(size), ToTensor, and any Normalize.")
        feeding = {"mean": scale.get("mean"), "std": scale.get("std"), "resize": resize and {"size": _side(resize)}}
        try:
            timm = TimmForm.model_validate({"backbone": config.architecture, "weights": state, **feeding})
        except ValidationError as error:
            raise self._invalid(error) from None
        return timm.networks(weights)

    def own_tiles(self) -> Tiles:
        config = self._config()
        try:
            return Tiles(size=config.patch_size_pixels, mpp=config.spacing_um_px)
        except ValidationError as error:
            raise self._invalid(error) from None

    def own_outputs(self, negative: Output, positive: Output) -> list[Output]:
        names = self._config().class_names
        outputs = [negative if _ABSENCE.fullmatch(name.casefold()) else positive for name in names]
        if sorted(outputs) != sorted([negative, positive]):
            raise InputError(
                f"{self._file}: the classes are {listed(names, 50)}. "
                f"Under `outputs`, say for each in this order whether it is {negative} or {positive}."
            )
        return outputs

    @property
    def _file(self) -> Path:
        return self.wsinfer / "config.json"

    def _config(self) -> _Config:
        try:
            return _Config.model_validate_json(read_file(self._file).removeprefix(b"\xef\xbb\xbf"))
        except ValidationError as error:
            raise self._invalid(error) from None

    def _invalid(self, error: ValidationError) -> InputError:
        places = ((self._file, *problem["loc"][:1], problem["msg"]) for problem in error.errors())
        return InputError(*(": ".join(map(str, place)).replace("Value error, ", "") + "." for place in places))


def _side(resize: dict[str, Any]) -> object:
    """A size is one number, or a height and a width."""
    size = resize["size"]
    return size[0] if isinstance(size, list) and size and size.count(size[0]) == len(size) else size
