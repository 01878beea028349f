"""The state of a training between epochs, kept in one safetensors file so that a stopped run goes on."""

import json
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor

from device.files import staged

Weights = dict[str, Tensor]

BYTES_PER_SECOND_AT_STAKE = 10e6
"""A checkpoint of 400 MB is worth writing once 40 s of work would be lost. That keeps writing near 2% of the time."""


def snapshot(module: torch.nn.Module) -> Weights:
    return {name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in module.state_dict().items()}


@dataclass
class Checkpoint:
    path: Path
    learner: torch.nn.Module
    optimiser: torch.optim.Optimizer
    curve: list[dict[str, float]] = field(default_factory=list)
    """A row for each finished epoch."""
    best: dict[str, Weights] = field(default_factory=dict)
    """The network at its best epoch so far, by each metric."""
    _saved_at: float = field(default_factory=time.monotonic)

    def save_if_due(self) -> None:
        parts = {"learner": self.learner.state_dict()}
        parts |= {f"best:{metric}": weights for metric, weights in self.best.items()}
        parts |= {f"optimiser:{index}": state for index, state in self.optimiser.state_dict()["state"].items()}
        tensors = {f"{part}/{name}": torch.as_tensor(value) for part in parts for name, value in parts[part].items()}
        if time.monotonic() - self._saved_at < sum(t.nbytes for t in tensors.values()) / BYTES_PER_SECOND_AT_STAKE:
            return
        content = save({name: t.contiguous() for name, t in tensors.items()}, {"curve": json.dumps(self.curve)})
        with staged(self.path) as file:
            file.write_bytes(content)  # `save_file` does not raise an OSError on a full disk
        self._saved_at = time.monotonic()

    def restore(self) -> None:
        parts: dict[str, Weights] = defaultdict(dict)
        try:
            with safe_open(self.path, "pt") as file:
                self.curve = json.loads(file.metadata()["curve"])
                for key in file.keys():  # noqa: SIM118
                    part, name = key.split("/", 1)
                    parts[part][name] = file.get_tensor(key).clone()
        except FileNotFoundError:
            return
        self.learner.load_state_dict(parts["learner"])
        self.best = {part.removeprefix("best:"): parts[part] for part in parts if part.startswith("best:")}
        # Fused optimisers walk a parameter and its moments through memory together, so their layouts must agree.
        states = {
            index: {name: torch.empty_like(parameter).copy_(t) if t.ndim else t for name, t in state.items()}
            for index, parameter in enumerate(self.optimiser.param_groups[0]["params"])
            if (state := parts.get(f"optimiser:{index}"))
        }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": states})
