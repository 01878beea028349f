"""Who did what to which job, and when. It outlives the jobs, so it names no patient or slide, and gives no call."""

import json
import os
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

DENIALS_PER_HOUR = 20
"""Further requests without a valid token are only counted, or anyone who can reach the port could fill the disk."""


def audit_line(event: str, **facts: object) -> bytes:
    return json.dumps({"time": datetime.now(UTC).isoformat(), "event": event, **facts}, default=str).encode() + b"\n"


class Audit:
    """One line of JSON for each event, on disk before the event takes effect."""

    def __init__(self, file: Path) -> None:
        self.file, self._writing = file, threading.Lock()
        self._hour_ends, self._denials = 0.0, 0
        file.touch(mode=0o600)

    def record(self, event: str, **facts: object) -> None:
        with self._writing:
            if time.monotonic() >= self._hour_ends:
                self._count_denials()
            self._append(audit_line(event, **facts))

    def denied(self, address: str | None) -> None:
        with self._writing, suppress(OSError):  # the request is refused whether or not the disk has room
            if time.monotonic() >= self._hour_ends:
                self._count_denials()
                self._hour_ends = time.monotonic() + 3600
            self._denials += 1
            if self._denials <= DENIALS_PER_HOUR:
                self._append(audit_line("denied", address=address))

    def close(self) -> None:
        with self._writing:
            self._count_denials()
            self._append(audit_line("stopped"))

    def _count_denials(self) -> None:
        if self._denials > DENIALS_PER_HOUR:
            self._append(audit_line("denied_more", count=self._denials - DENIALS_PER_HOUR))
        self._denials = 0

    def _append(self, line: bytes) -> None:
        """The whole line, or none of it. The file is opened each time, so that it can be rotated."""
        with self.file.open("ab+", buffering=0) as log:
            end = log.tell()
            if end and os.pread(log.fileno(), 1, end - 1) != b"\n":  # a power cut ended the last line early
                line = b"\n" + line
            try:
                while line:
                    line = line[log.write(line) :]
                os.fsync(log.fileno())
            except OSError:
                log.truncate(end)
                raise
