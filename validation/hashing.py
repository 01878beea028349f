"""Hashes many large files. A study's slides are a terabyte, and one core hashes about a gigabyte a second."""

import os
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from validation.progress import track

File = TypeVar("File", bound=Hashable)

_MOST_THREADS = 8
"""Enough to outrun most disks."""


def hash_each(digest: Callable[[File], str], files: Iterable[File]) -> dict[File, str]:
    distinct = list(dict.fromkeys(files))
    threads = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        return dict(zip(distinct, track(threads.map(digest, distinct), "Hashing files", len(distinct)), strict=True))
    finally:
        threads.shutdown(cancel_futures=True)
