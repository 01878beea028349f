"""A file of JSON lines that only grows. Each line holds its own SHA-256 and that of the line before."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock

from device.errors import IntegrityError
from validation.work.progress import console

START = "0" * 64
_OPENING = re.compile(rb'\{"sha256":"([0-9a-f]{64})","previous":"([0-9a-f]{64})","entry":')


@dataclass
class Chain:
    path: Path
    entries: dict[str, bytes]
    """JSON by hash, oldest first."""
    size: int
    """The bytes up to the last whole entry, less its line ending."""

    def append(self, entry: bytes) -> str:
        """Returns the entry's hash once it is on the disk. Only for a chain that is `held`."""
        previous = next(reversed(self.entries), START)
        digest = _hash(previous, entry)
        line = b'{"sha256":"%s","previous":"%s","entry":%s}' % (digest.encode(), previous.encode(), entry)
        with self.path.open("ab") as file:
            if file.tell() > self.size + bool(self.entries):
                console.print(f"{self.path}: dropping an entry that an interrupted command left unfinished.")
                file.truncate(self.size)
            unended = self.entries and self.path.stat().st_size == self.size
            file.write(b"\n" + line + b"\n" if unended else line + b"\n")
            file.flush()
            os.fsync(file.fileno())
        self.entries[digest], self.size = entry, self.path.stat().st_size - 1
        return digest


def read(path: Path) -> Chain:
    """The whole entries of a file, which may be missing. A last line that was cut short was never an entry."""
    chain, offset = Chain(path, {}, 0), 0
    if not path.exists():
        return chain
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            text, previous = line.removesuffix(b"\n").removesuffix(b"\r"), next(reversed(chain.entries), START)
            if line.endswith(b"\r\n"):
                _mention_line_endings(path)
            opening = _OPENING.match(text)
            entry = text[opening.end() : -1] if opening and text.endswith(b"}") else b""
            if opening and opening.groups() == (_hash(previous, entry).encode(), previous.encode()):
                chain.entries[opening[1].decode()], chain.size = entry, offset + len(line.removesuffix(b"\n"))
            elif line.endswith(b"\n") or not (opening or b'{"sha256":"'.startswith(text[:11])):
                raise IntegrityError(
                    f"{path}, line {number}: the ledger's chain is broken. An entry was changed, moved or removed.",
                    "Restore the file from a copy. Or move it aside, and reports will say that the history is unknown.",
                )
            offset += len(line)
    return chain


@cache
def _mention_line_endings(path: Path) -> None:
    console.print(f"{path}: its line endings were changed, as Git on Windows does. They are no part of an entry.")


@contextmanager
def held(path: Path) -> Iterator[Chain]:
    """The chain, which no other process extends meanwhile."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{path.resolve()}.lock"):
        yield read(path)


def _hash(previous: str, entry: bytes) -> str:
    return hashlib.sha256(previous.encode() + entry).hexdigest()
