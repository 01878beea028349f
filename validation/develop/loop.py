"""The one training loop."""

import math
import multiprocessing
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from timm.optim.rmsprop_tf import RMSpropTF
from torch import Tensor
from torch.utils.data import DataLoader

from device.errors import GreyzoneError
from validation.develop.augmentation import augment
from validation.develop.bags import Bag, BalancedBatches, OrderedBatches
from validation.develop.checkpoints import Checkpoint, snapshot
from validation.develop.judges import Judge
from validation.develop.networks import Learner
from validation.protocol.training import Optimiser, Training
from validation.work.progress import console, track

WARM_UP = 0.05


def hardware() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def learning_rate(settings: Training, step: int) -> float:
    peak, decay = settings.optimiser.learning_rate, settings.optimiser.decay
    if decay:
        return peak * decay.factor ** (step // decay.every)
    steps = settings.epochs * settings.steps_per_epoch
    return peak * min((step + 1) / (WARM_UP * steps), (1 + math.cos(math.pi * step / steps)) / 2)


def best_epoch(curve: Sequence[dict[str, float]], metric: str) -> int:
    """Ties go to the lower validation loss, then to the earlier epoch."""
    return int(max(curve, key=lambda row: (row[metric], -row["validation_loss"]))["epoch"])


class Loop:
    def __init__(self, learner: Learner, title: str) -> None:
        self.device, self.settings, self.title = hardware(), learner.settings, title
        self.learner = learner.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.optimiser = _optimiser([p for p in learner.parameters() if p.requires_grad], self.settings.optimiser)
        cuda = self.device.type == "cuda"
        half = torch.float16 if cuda and not torch.cuda.is_bf16_supported(including_emulation=False) else torch.bfloat16
        self.mixed_precision = torch.autocast(self.device.type, half, enabled=cuda)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=half is torch.float16)

    def run(self, batches: BalancedBatches, validation: Sequence[Bag], judge: Judge, path: Path) -> Checkpoint:
        """Train from the checkpoint at `path`, if there is one, to the last epoch."""
        state = Checkpoint(path, self.learner, self.optimiser)
        state.restore()
        done, epochs, length = len(state.curve), self.settings.epochs, self.settings.steps_per_epoch
        if done:
            console.print(f"{self.title}: resuming after epoch {done} of {epochs}")
        steps = range(done * length, epochs * length)
        feed = enumerate(track(self._loader(batches, steps), self.title, len(steps)), steps.start)
        held_out = OrderedBatches(validation, self.settings.batch_size)
        held_out_loader = self._loader(held_out, range(len(held_out))) if validation else None
        for epoch in range(done + 1, epochs + 1):
            torch.manual_seed(int(np.random.default_rng([batches.seed, epoch, 1]).integers(2**63)))
            row = {"epoch": float(epoch)} | self._epoch(islice(feed, length))
            state.curve.append(row)
            if held_out_loader is not None:
                probabilities = np.split(self._probabilities(held_out_loader), held_out.ends[:-1])
                metrics = judge(validation, probabilities)
                row |= {"validation_loss": _balanced_loss(validation, probabilities)} | metrics
                if improved := [metric for metric in metrics if best_epoch(state.curve, metric) == epoch]:
                    state.best |= {metric: snapshot(self.learner.network) for metric in improved}
            if epoch < epochs:
                state.save_if_due()
        next(feed, None)  # ends the progress bar and the workers
        return state

    def step(self, tiles: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """One update. Nothing here waits for the GPU."""
        with self.mixed_precision:
            total, figures = self.learner.objective(tiles, labels)
        self.optimiser.zero_grad()
        self.scaler.scale(total).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return {name: value.detach() for name, value in figures.items()}

    def _epoch(self, feed: Iterator[tuple[int, Sequence[Tensor]]]) -> dict[str, float]:
        self.learner.train()
        figures = []
        for step, batch in feed:
            tiles, labels = (tensor.to(self.device, non_blocking=True) for tensor in batch)
            self.optimiser.param_groups[0]["lr"] = learning_rate(self.settings, step)
            figures.append(self.step(augment(tiles, self.settings.augmentation), labels))
        means = {name: torch.stack([row[name] for row in figures]).mean().item() for name in figures[0]}
        self._require_finite(list(means.values()))
        return means

    def _probabilities(self, loader: DataLoader[Any]) -> np.ndarray:
        self.learner.eval()
        with torch.no_grad(), self.mixed_precision:
            logits = torch.cat([self.learner(tiles.to(self.device, non_blocking=True) / 255) for tiles in loader])
        probabilities = logits.double().softmax(1).cpu().numpy()
        self._require_finite(probabilities)
        return probabilities

    def _require_finite(self, values: Sequence[float] | np.ndarray) -> None:
        if not np.isfinite(values).all():
            raise GreyzoneError(f"{self.title}: training diverged. Lower optimiser.learning_rate.")

    def _loader(self, batches: Any, steps: range) -> DataLoader[Any]:
        """On a CPU the cores are better spent on the network. A daemon, as a cluster's worker is, may not fork."""
        cuda = self.device.type == "cuda"
        workers = min(4, os.cpu_count() or 1) if cuda and not multiprocessing.current_process().daemon else 0
        return DataLoader(
            batches,
            batch_size=None,
            sampler=steps,
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=cuda,
            generator=torch.Generator(),  # leaves the seeded global one alone
        )


def _optimiser(parameters: list[torch.nn.Parameter], settings: Optimiser) -> torch.optim.Optimizer:
    rate, decay = settings.learning_rate, settings.weight_decay
    if settings.name == "rmsprop":
        return RMSpropTF(parameters, rate, alpha=0.9, eps=1.0, momentum=0.9, weight_decay=decay)
    return torch.optim.AdamW(parameters, rate, weight_decay=decay, fused=True)


def _balanced_loss(bags: Sequence[Bag], probabilities: Sequence[np.ndarray]) -> float:
    """Cross-entropy with classes and slides weighted as the training batches are."""
    by_class: dict[int, list[float]] = {}
    for bag, tiles in zip(bags, probabilities, strict=True):
        for label in np.unique(bag.labels):
            by_class.setdefault(label, []).append(-np.log(tiles[bag.labels == label, label].clip(1e-12)).mean())
    return float(np.mean([np.mean(losses) for losses in by_class.values()]))
