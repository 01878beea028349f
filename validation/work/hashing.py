"""Hashes many large files. A study's slides are a terabyte, and one core hashes about a gigabyte a second."""

import os
from collections.abc import Callable, Hashable, Iterable
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from validation.work.progress import track

File = TypeVar("File", bound=Hashable)

_MOST_THREADS = 8
"""Enough to outrun most disks."""


def hash_each(digest: Callable[[File], str], files: Iterable[File]) -> dict[File, str]:
    if not (distinct := list(dict.fromkeys(files))):
        return {}
    # Unlike an executor, this pool does not make Ctrl-C wait for the files in hand.
    with ThreadPool(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
        return dict(zip(distinct, track(threads.imap(digest, distinct), "Hashing files", len(distinct)), strict=True))
