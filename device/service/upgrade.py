"""Brings a state folder of format 1 up to date. It kept patients and calls in the database and in the audit log.

Nothing is removed before its copy is on disk, and an upgrade that is interrupted is taken up at the next start.
"""

import json
import os
import re
import sqlite3
from collections import defaultdict
from pathlib import Path

from device.errors import InputError
from device.files import staged
from device.service.audit import audit_line
from device.service.job_files import JobFiles, sync
from device.service.jobs import Submission, key_digest

_PRIVATE_FACTS = {"request", "upload_hash", "subject", "result"}
_PRIVATE_COLUMNS = ("request", "upload_hash", "outcome")


def upgrade(db: sqlite3.Connection, state: Path) -> None:
    if db.execute("SELECT 1 FROM pragma_table_info('jobs') WHERE name = 'request'").fetchone():
        jobs = {row["id"]: _write_out(row, state) for row in db.execute("SELECT * FROM jobs")}
        _move_from_log(state / "audit.jsonl", jobs)
        (state / "decoder.log").unlink(missing_ok=True)  # it can name files, and does not say of which job
        db.create_function("key_digest", 1, key_digest)
        with db:
            db.execute("UPDATE jobs SET key = key_digest(key)")
            for column in _PRIVATE_COLUMNS:
                db.execute(f"ALTER TABLE jobs DROP COLUMN {column}")
    db.executescript("PRAGMA temp_store = MEMORY; VACUUM")
    if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()["busy"]:
        raise InputError(f"Another program is reading {state / 'jobs.sqlite'}. Close it, and start the service again.")


def _write_out(row: sqlite3.Row, state: Path) -> JobFiles:
    files, request = JobFiles(state / "jobs" / row["id"]), json.loads(row["request"])
    asked = {"upload": request, "upload_hash": row["upload_hash"]} if row["upload_hash"] else {"lookup": request}
    files.folder.mkdir(exist_ok=True)
    files.submission.write_text(Submission.model_validate(asked).model_dump_json(), encoding="utf-8")
    if row["outcome"]:
        files.outcome.write_text(row["outcome"], encoding="utf-8")
    return files


def _move_from_log(log: Path, jobs: dict[str, JobFiles]) -> None:
    """Every line stays, without its private facts. A job that still exists gets its lines as they were."""
    moved, erased = defaultdict(list), 0
    with staged(log) as partial, log.open("rb") as old:
        partial.touch(mode=0o600)
        with partial.open("wb") as new:
            for line in filter(bytes.strip, old):
                facts, private = _public_facts(line)
                new.write(json.dumps(facts).encode() + b"\n")
                if private and facts.get("job") in jobs:
                    moved[facts["job"]].append(line.rstrip() + b"\n")
                elif private:
                    erased += 1
            new.write(audit_line("upgraded", lines_moved=sum(map(len, moved.values())), lines_erased=erased))
        for job, lines in moved.items():
            (jobs[job].folder / "audit.jsonl").write_bytes(b"".join(lines))
        os.sync()
    sync(log.parent)


def _public_facts(line: bytes) -> tuple[dict[str, str], bool]:
    """What may stay of a line, and whether it held more."""
    try:
        facts = json.loads(line)
    except ValueError:  # a full disk cut it short, so its event did not take effect
        start = dict(re.findall(r'"(time|job)": "([-+:.\w]+)"', line.decode(errors="replace")))
        return start | {"event": "cut_short"}, True
    public = {name: value for name, value in facts.items() if name not in _PRIVATE_FACTS}
    return public, public != facts
