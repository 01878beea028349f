"""The ledger of test-set use: every lock and every evaluation, in order."""

import base64
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import AwareDatetime, Field, TypeAdapter, ValidationError

from device.errors import InputError
from device.provenance import hash_id
from device.schema import Frozen
from validation.record import chain
from validation.record.manifest import Evaluation, now

Cases = NDArray[np.uint64]
"""The first eight bytes of the hash of each case id, sorted."""


class _Entry(Frozen):
    time: AwareDatetime = Field(default_factory=now)


class Locked(_Entry):
    event: Literal["lock"] = "lock"
    protocol: str
    lock: str


class Started(_Entry):
    """Written before anything is scored, so a run that is stopped at a glimpse of its results still counts."""

    event: Literal["start"] = "start"
    protocol: str
    seed: int
    cases: str
    """`Cases` in base64, or `=` and the hash of an earlier entry that has the same."""


class Concluded(_Entry):
    event: Literal["verdict"] = "verdict"
    start: str
    devices: list[str]
    verdict: Literal["pass", "fail"]
    record: str


Entry = Locked | Started | Concluded
_ENTRY: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="event")])


def default_path() -> Path:
    """One ledger for all of a user's folders, so that neither a copy of the protocol nor a new id starts afresh."""
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    return Path(os.environ.get("GREYZONE_LEDGER") or home / "greyzone" / "ledger.jsonl")


def tested_cases(cases: pd.DataFrame) -> Cases:
    return _hashed(set(cases["case_id"][cases["set"] == "test"].tolist()))


def _hashed(ids: Iterable[str]) -> Cases:
    hashes = (hash_id("cases", str(name))[:16] for name in ids)
    return np.unique(np.frombuffer(bytes.fromhex("".join(hashes)), ">u8").astype(np.uint64))


@dataclass
class Ledger:
    _chain: chain.Chain
    entries: dict[str, Entry]
    """By hash, oldest first."""

    @classmethod
    def of(cls, found: chain.Chain) -> "Ledger":
        try:
            return cls(found, {digest: _ENTRY.validate_json(entry) for digest, entry in found.entries.items()})
        except ValidationError:
            raise InputError(f"{found.path} has an entry that this release cannot read. Upgrade greyzone.") from None

    @property
    def since(self) -> datetime | None:
        return next((entry.time for entry in self.entries.values()), None)

    def add(self, entry: Entry) -> str:
        digest = self._chain.append(entry.model_dump_json().encode())
        self.entries[digest] = entry
        return digest

    def start(self, protocol: str, seed: int, cases: Cases) -> str:
        packed = base64.b64encode(cases.astype(">u8").tobytes()).decode()
        same = (f"={digest}" for digest, entry in self._starts() if packed and entry.cases == packed)
        return self.add(Started(protocol=protocol, seed=seed, cases=next(same, packed)))

    def until_lock(self, lock: str) -> "Ledger | None":
        """The ledger as it was before a lock was entered, if it was."""
        entries = list(self.entries.items())
        places = (n for n, (_, entry) in enumerate(entries) if isinstance(entry, Locked) and entry.lock == lock)
        return next((Ledger(self._chain, dict(entries[:place])) for place in places), None)

    def has_runs(self) -> bool:
        return any(self._starts())

    def uses(self, cases: Cases | None = None) -> tuple[list[Evaluation], int]:
        """The evaluations that had any of these cases, or all, and how many of the cases were in one."""
        ends = {entry.start: entry for entry in self.entries.values() if isinstance(entry, Concluded)}
        seen = np.zeros(0 if cases is None else len(cases), bool)
        shared: dict[str, int] = {}
        uses = []
        for digest, entry in self._starts():
            if entry.cases.startswith("="):
                shared[digest] = shared[entry.cases[1:]]
            else:
                theirs = np.frombuffer(base64.b64decode(entry.cases), ">u8").astype(np.uint64)
                if cases is not None:
                    common = np.searchsorted(theirs, cases, "right") > np.searchsorted(theirs, cases)
                    theirs, seen = cases[common], seen | common
                shared[digest] = len(theirs)
            if shared[digest]:
                end = ends[digest].model_dump(include={"devices", "verdict", "record"}) if digest in ends else {}
                uses.append(
                    Evaluation(time=entry.time, protocol=entry.protocol, seed=entry.seed, shared=shared[digest], **end)
                )
        return uses, int(seen.sum())

    def _starts(self) -> Iterator[tuple[str, Started]]:
        return ((digest, entry) for digest, entry in self.entries.items() if isinstance(entry, Started))


def read_ledger(path: Path) -> Ledger:
    return Ledger.of(chain.read(path))


@contextmanager
def held_ledger(path: Path) -> Iterator[Ledger]:
    """The ledger, to add to. Nothing is evaluated or locked without it."""
    try:
        with chain.held(path) as found:
            yield Ledger.of(found)
    except OSError as error:
        raise InputError(
            f"{path}: the ledger of test-set use cannot be written ({error.strerror}).",
            "GREYZONE_LEDGER names another file for it.",
        ) from None
