"""Plain timm networks: the reference that every faster form is checked against."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from device.errors import InputError
from device.scorer import Architecture

_REACHING_OUT = ("pretrained", "checkpoint", "cache_dir")
"""timm arguments that would fetch or unpickle a file."""


def build(architecture: Architecture, outputs: int) -> nn.Module:
    """An untrained network. Nothing is downloaded."""
    import timm  # which takes seconds that a study of cached scores need not wait

    name, arguments = architecture.backbone, architecture.arguments
    if not timm.is_model(name):
        raise InputError(f'timm has no backbone "{name}". `timm.list_models()` names them all.')
    if forbidden := [argument for argument in arguments if argument.startswith(_REACHING_OUT)]:
        raise InputError(f"{', '.join(forbidden)}: a bundle's weights come from the bundle alone.")
    try:
        return timm.create_model(name, pretrained=False, num_classes=outputs, **arguments)  # type: ignore[arg-type]
    except (TypeError, ValueError, RuntimeError, AssertionError) as error:
        raise InputError(f"timm cannot build {name} with these arguments: {error}") from error


def restore(architecture: Architecture, outputs: int, state: Mapping[str, Tensor]) -> nn.Module:
    """A network with exactly these weights, ready to predict."""
    with torch.random.fork_rng(devices=[]):  # loading must not disturb the caller's seeded run
        network = build(architecture, outputs)
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        details = [line.strip()[:200] for line in str(error).splitlines()[1:5]]
        raise InputError(f"The weights do not fit {architecture.backbone} with {outputs} outputs:", *details) from None
    return network.eval().requires_grad_(False)


class Scale(nn.Module):
    """From uint8 tiles with the colour last to what a network takes."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.mean = nn.Buffer(255 * torch.tensor(architecture.mean).view(3, 1, 1))
        self.std = nn.Buffer(255 * torch.tensor(architecture.std).view(3, 1, 1))

    def forward(self, tiles: Tensor) -> Tensor:
        return (tiles.permute(0, 3, 1, 2) - self.mean).div_(self.std)


def to_input(tiles: Tensor, architecture: Architecture) -> Tensor:
    """Float n x 3 x height x width, from uint8 n x height x width x 3."""
    return Scale(architecture).to(tiles.device).forward(tiles)
