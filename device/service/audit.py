"""Who did what, and when. Unlike the ordinary log, this one names patients."""

import json
import os
import threading
from datetime import UTC, datetime
from pathlib import Path


class Audit:
    """One line of JSON for each event, on disk before the event takes effect."""

    def __init__(self, file: Path) -> None:
        self._file, self._writing = file, threading.Lock()
        file.touch(mode=0o600)

    def record(self, event: str, **facts: object) -> None:
        line = json.dumps({"time": datetime.now(UTC).isoformat(), "event": event, **facts}, default=str)
        # Opened each time, so that the log can be rotated under a running service.
        with self._writing, self._file.open("ab+") as log:
            if log.tell():
                log.seek(-1, os.SEEK_END)
                if log.read(1) != b"\n":  # a full disk cut the last line short
                    log.write(b"\n")
            log.write(line.encode() + b"\n")
            log.flush()
            os.fsync(log.fileno())
