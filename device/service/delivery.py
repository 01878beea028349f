"""Takes reports to the archive. They go out only once their result is on disk, and until the archive has them."""

import time
from typing import NamedTuple
from uuid import UUID

from device.service import pacs
from device.service.jobs import job_uid
from device.service.logs import log
from device.service.settings import Archive
from device.service.store import Store

_LONGEST_WAIT = 60
"""In first waits, which makes ten minutes."""


class Respite:
    """The time for which the archive is left alone, by reports and by jobs."""

    def __init__(self) -> None:
        self._ends = 0.0

    def grant(self, seconds: float) -> None:
        self._ends = max(self._ends, time.monotonic() + seconds)

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._ends - time.monotonic())


class _Turn(NamedTuple):
    due: float = 0
    wait: float = 0


class Courier:
    """Each report that fails waits on its own, ever longer, so that it holds up no other."""

    def __init__(self, archive: Archive, store: Store, respite: Respite, first_wait: float) -> None:
        self._archive, self._store, self._respite, self._first_wait = archive, store, respite, first_wait
        self._turns: dict[UUID, _Turn] = {}

    def deliver_next(self) -> bool:
        """Whether a report was due."""
        self._turns = {job: self._turns.get(job, _Turn()) for job in self._store.pending_reports()}
        job = min(self._turns, key=lambda job: self._turns[job].due, default=None)
        if job is None or self._turns[job].due > time.monotonic() or self._respite.seconds_left:
            return False
        try:
            pacs.store(self._archive, self._store.files(job).report.read_bytes(), job_uid(job, "report"))
        except pacs.UnavailableError as error:
            self._respite.grant(error.retry_after)
            self._put_off(job, str(error))
        except OSError as error:
            self._put_off(job, f"It cannot be read: {error.strerror}.")
        else:
            self._store.report_stored(job)
        return True

    def _put_off(self, job: UUID, cause: str) -> None:
        wait = min(2 * self._turns[job].wait or self._first_wait, _LONGEST_WAIT * self._first_wait)
        self._turns[job] = _Turn(time.monotonic() + wait, wait)
        log.warning("The report of job %s stays pending, and will be sent again. %s", job, cause)
