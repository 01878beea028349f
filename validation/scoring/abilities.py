"""What only some sources can do. A kind of study asks for the ability, and never for the source."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import pandas as pd

from device.types import Alter, Pixels
from validation.protocol.training import FineTuning
from validation.scoring.source import Source


@dataclass(frozen=True)
class Distortion:
    name: str
    """Stands for it in the cache."""
    alter: Alter | None = None
    """Changes each tile's pixels."""
    mpp_factor: float = 1
    """Multiplies the resolution that the device is told of."""


class Alterable(Source):
    @abstractmethod
    def altered(self, distortion: Distortion, cases: pd.DataFrame) -> Self:
        """The same model, shown the slides of these cases in another state. Each has a result as it is."""

    @abstractmethod
    def example_tile(self, case: pd.DataFrame) -> Pixels:
        """A tile from the middle of the tissue of one row's slide."""


class Tunable(Source):
    @abstractmethod
    def tuning_problems(self) -> Iterator[str]:
        """Why this very model cannot be fine-tuned, if it cannot."""

    @abstractmethod
    def fine_tuned(
        self, cases: pd.DataFrame, settings: FineTuning, seed: int, out: Path, scheduler: str | None
    ) -> tuple[Self, pd.DataFrame]:
        """The model after further training on these cases, and its learning curves."""
