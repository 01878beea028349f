"""A timm backbone with its state dict."""

from pathlib import Path

from pydantic import Field
from safetensors import SafetensorError, safe_open

from device.bundle import Weights
from device.errors import InputError
from device.schema import LocalPath
from device.scorer import Backbone, Network, TileNetwork
from validation.bundling.forms.base import FeedingSpec, NetworkForm, read_file
from validation.protocol.fields import Several
from validation.protocol.networks import Argument


class TimmForm(NetworkForm, FeedingSpec, Backbone):
    weights: Several[LocalPath]
    """A timm state dict in safetensors. Several make an ensemble."""
    arguments: dict[str, Argument] = Field(default_factory=dict)
    """Passed on to timm, such as `img_size` for a vision transformer."""

    def networks(self, weights: Weights) -> list[tuple[Path, TileNetwork]]:
        built = {"backbone": self.backbone, "arguments": self.arguments, "stage": self.stage, **dict(self.feeding)}
        return [(file, Network(**built, weights=weights.add_file(_state(file)))) for file in self.weights]


def _state(file: Path) -> bytes:
    content = read_file(file)
    try:
        with safe_open(file, "numpy"):
            return content
    except SafetensorError:
        if file.suffix.lower() == ".onnx":
            advice = f"is an ONNX file. Write `onnx: {file.name}` in the place of backbone and weights."
        else:
            advice = (
                "is not a safetensors file. Pickled checkpoints (.pt, .pth) can run code: "
                "convert yours with safetensors.torch.save_file(model.state_dict(), ...)."
            )
        raise InputError(f"{file} {advice}") from None
