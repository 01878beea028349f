"""A page of jobs among 100,000, over HTTP from the real command. The jobs are synthetic copies of one result.

python -m tests.benchmarks.service_listing [JOBS]
"""

import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from uuid import uuid4

import device
from device.service import store
from device.service.audit import Audit
from device.service.jobs import Identity, JobOutcome, Subject
from device.service.search import cursor_at
from tests.device.bundles import tiny_bundle
from tests.device.service.harness import Server
from tests.device.slides import write_slide

START = datetime(2026, 1, 1, tzinfo=UTC)


def fill(folder, bundle, count):
    """As the service would have left them, but without waiting for the disk after each."""
    result = device.predict_slide(bundle.folder, write_slide(folder / "slide.svs"))
    (state := folder / "state").mkdir()
    jobs, identity = store.Store(state, Audit(state / "audit.jsonl"), 1), Identity.of(bundle, None)
    with jobs._transaction() as db:
        for number in range(count):
            job, moment = uuid4(), START + number * timedelta(minutes=5)
            subject = Subject(patient=f"ward|SYN-P{number // 3}", accession=f"SYN-A{number}")
            outcome = JobOutcome(job=job, finished=moment, device=identity, subject=subject, result=result)
            jobs.files(job).folder.mkdir()
            jobs.files(job).outcome.write_text(outcome.model_dump_json())
            row = str(job), moment.isoformat(), moment.isoformat()
            db.execute("INSERT INTO jobs (id, client, status, accepted, finished) VALUES (?, '', 'done', ?, ?)", row)
            store._hint(db, job, subject)
    jobs.close()


def main(count=100_000):
    searches = {
        "the latest": {},
        "the oldest": {"cursor": cursor_at(START + timedelta(hours=5))},
        "by status": {"status": "done"},
        "by the first day": {"until": "2026-01-01"},
        "by status and a day with none": {"status": "done", "since": "2040-01-01"},
        "by accession": {"accession": "SYN-A7"},
        "by patient and status": {"patient": "SYN-P7", "status": "done"},
    }
    with TemporaryDirectory() as scratch:
        bundle = tiny_bundle(Path(scratch, "bundle"), ("ER", "PR", "HER2"))
        fill(Path(scratch), bundle, count)
        with Server(bundle.folder, Path(scratch)) as server:
            for name, search in searches.items():
                times = []
                for _ in range(21):
                    start = time.perf_counter()
                    page = server.http.get("/v1/jobs", params=search).raise_for_status().json()
                    times.append(1000 * (time.perf_counter() - start))
                print(f"{name}: {len(page['jobs'])} jobs, median {median(times):.0f} ms, most {max(times):.0f} ms")
            start = time.perf_counter()
            rows = server.http.get("/v1/export").raise_for_status().text.count("\n") - 1
            print(f"export of {rows:,} jobs: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
