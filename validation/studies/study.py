"""What every kind of study is made of."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import pandas as pd

from validation.analysis.listings import Listing
from validation.analysis.results import Results
from validation.cohort.inputs import Inputs
from validation.protocol.base import Protocol
from validation.record.tables import Tables
from validation.record.workspace import Workspace


@dataclass(frozen=True)
class Plan:
    """A study's inputs, read and checked, and its sets. It holds no result, so it can be shown and locked."""

    cases: pd.DataFrame
    """At least `case_id, biomarker, set`."""


P = TypeVar("P", bound=Protocol)
L = TypeVar("L", bound=Plan)
R = TypeVar("R", bound=Results)


@dataclass(frozen=True)
class Study(Generic[P, L, R]):
    protocol: type[P]
    results: type[R]
    plan: Callable[[P, Inputs], L]
    """Reads and checks every input, and notes each in `Inputs`. Scores nothing."""
    describe: Callable[[P, L], Iterable[Listing]]
    """For `greyzone check`."""
    collect: Callable[[P, L, Workspace], Mapping[str, pd.DataFrame]]
    """Does the work. Gives the record's tables by name, `cases` among them, and may add files to the workspace."""
    analyse: Callable[[P, Tables], R]
    """Pure. `run` and `verify` both call it, on the tables as they read back from the record."""
    samples: Callable[[Path], None]
    """Writes into a folder the synthetic inputs that `protocols/KIND.yaml` names."""
