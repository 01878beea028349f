"""The ledger: every lock, and every use of a case with its role, in order."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AwareDatetime, Field, TypeAdapter, ValidationError

from device.errors import InputError
from device.files import user_path
from device.schema import Frozen
from validation.record import chain
from validation.record.manifest import Evaluation, now
from validation.record.study_cases import ID_RULE, StudyCases, packed, unpacked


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
    """The test cases in base64, or `=` and the hash of an earlier entry that has the same cases in every role."""
    others: dict[str, str] = {}
    """The cases that it used in another role, by the name of their set."""
    id_rule: Literal[1, 2] = 1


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
    return user_path("GREYZONE_LEDGER", "XDG_STATE_HOME", ".local/state", "greyzone/ledger.jsonl")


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

    def start(self, protocol: str, seed: int, cases: StudyCases | None) -> str:
        others = {role: packed(hashes) for role, hashes in (cases.by_role if cases is not None else {}).items()}
        test = others.pop("test", "")
        for digest, entry in self._starts():
            if test and (entry.cases, entry.others, entry.id_rule) == (test, others, ID_RULE):
                test, others = f"={digest}", {}
                break
        return self.add(Started(protocol=protocol, seed=seed, cases=test, others=others, id_rule=ID_RULE))

    def until_lock(self, lock: str) -> "Ledger | None":
        """The ledger as it was before a lock was entered, if it was."""
        entries = list(self.entries.items())
        places = (n for n, (_, entry) in enumerate(entries) if isinstance(entry, Locked) and entry.lock == lock)
        return next((Ledger(self._chain, dict(entries[:place])) for place in places), None)

    def has_runs(self) -> bool:
        return any(self._starts())

    def uses(self, cases: StudyCases | None = None) -> tuple[list[Evaluation], int]:
        """The runs that used any of these test cases in any role, or all runs, and how many of the cases were used."""
        ends = {entry.start: entry for entry in self.entries.values() if isinstance(entry, Concluded)}
        seen = np.zeros(0 if cases is None else len(cases), bool)
        found: dict[str, tuple[int, dict[str, int]]] = {}
        uses = []
        for digest, entry in self._starts():
            stored = {role: unpacked(text) for role, text in entry.others.items()}
            if entry.cases.startswith("="):
                found[digest] = found[entry.cases[1:]]
            elif cases is None:
                stored = {"test": unpacked(entry.cases), **stored}
                found[digest] = len(np.unique(np.concatenate(list(stored.values())))), _counts(stored, len)
            else:
                stored = {"test": unpacked(entry.cases), **stored}
                common = {role: cases.tested_among(hashes, entry.id_rule) for role, hashes in stored.items()}
                in_any = np.any(list(common.values()), axis=0)
                found[digest], seen = (int(in_any.sum()), _counts(common, np.count_nonzero)), seen | in_any
            shared, roles = found[digest]
            if shared:
                end = ends[digest].model_dump(include={"devices", "verdict", "record"}) if digest in ends else {}
                about = entry.model_dump(include={"time", "protocol", "seed"})
                uses.append(Evaluation(**about, shared=shared, roles=roles, **end))
        return uses, int(seen.sum())

    def _starts(self) -> Iterator[tuple[str, Started]]:
        return ((digest, entry) for digest, entry in self.entries.items() if isinstance(entry, Started))


def _counts(by_role: Mapping[str, Any], count: Callable[[Any], Any]) -> dict[str, int]:
    counts = {role: int(count(cases)) for role, cases in by_role.items()}
    return {role: cases for role, cases in counts.items() if cases}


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
