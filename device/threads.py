"""Work on one slide is shared between threads. Decoding, filters and networks all let go of Python's lock."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2
import numpy as np

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    """How many cores this process may use, within its affinity and its container's quota."""
    return cv2.getNumberOfCPUs()


def keep_freed_memory() -> None:
    """After freeing this much at once, glibc keeps a batch's memory for the next instead of mapping it anew."""
    np.empty(31 * 2**20, np.uint8)


def in_parallel(work: Callable[[T], R], jobs: Iterable[T], workers: int) -> Generator[R, None, None]:
    """The results in order. Only a few are ever ahead of the reader, so memory does not grow with the jobs."""
    pending: deque[Future[R]] = deque()
    pool = ThreadPoolExecutor(workers, thread_name_prefix="greyzone")
    try:
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
