"""200 jobs from 20 clients while the server is killed three times: results per job, and how fast status answers.

Give a bundle as the argument to score with it; by default the tests' tiny one.
"""

import sqlite3
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np

import device
from tests.device.bundles import tiny_bundle
from tests.device.service.harness import Server, audit, eventually
from tests.device.slides import tissue, write_slide

JOBS, CLIENTS, KILLS_AFTER = 200, 20, (5, 80, 150)
POLL_SECONDS = 0.25


def patiently(send):
    """As a lab system would: the same request again until the server answers. Also gives the answer's time."""
    while True:
        started = time.perf_counter()
        try:
            return send().raise_for_status(), time.perf_counter() - started
        except httpx.TransportError:
            time.sleep(POLL_SECONDS)


def client(server, number, slides):
    """Each client keeps two jobs under way, so that kills meet uploads, queued jobs and running ones."""
    answers, waits, jobs = {}, [], []

    def submit(index):
        slide = slides[index % len(slides)]
        body = {"json": {"path": slide.name}} if index % 2 else {"content": slide.read_bytes()}
        accepted, _ = patiently(lambda: http.post("/v1/jobs", headers={"Idempotency-Key": str(index)}, **body))
        jobs.append((accepted.headers["Location"], slide))

    def collect(job, slide):
        while True:
            status, seconds = patiently(lambda: http.get(job))
            waits.append(
                (
                    seconds,
                    any(
                        started < time.perf_counter() and time.perf_counter() - seconds < ended
                        for started, ended in server.outages
                    ),
                )
            )
            if status.json()["status"] == "done":
                break
            time.sleep(POLL_SECONDS)
        answers[job] = slide, patiently(lambda: http.get(f"{job}/result"))[0].json()

    with server.client() as http:
        for index in range(number, JOBS, CLIENTS):
            submit(index)
            if len(jobs) == 2:
                collect(*jobs.pop(0))
        collect(*jobs.pop())
    return answers, waits


def main(folder, bundle):
    size = 4 * device.open_bundle(bundle).manifest.preprocessing.tiles.size
    slides = [
        write_slide(folder / f"{nuclei}.svs", tissue(size, size, nuclei=nuclei), compression="jpeg")
        for nuclei in (0.05, 0.25, 0.45)
    ]
    expected = {slide: device.predict_slide(bundle, slide, device.FAST).model_dump(mode="json") for slide in slides}
    with Server(bundle, folder, "--slides", folder) as server, ThreadPoolExecutor(CLIENTS) as pool:
        server.outages = []
        clients = [pool.submit(client, server, number, slides) for number in range(CLIENTS)]
        for done in KILLS_AFTER:
            eventually(lambda done=done: (server.state / "audit.jsonl").read_text().count('"finished"') >= done, 600)
            server.outages.append(outage := [time.perf_counter(), np.inf])
            server.kill()
            server.start()
            eventually(lambda: patiently(lambda: server.http.get("/v1/health")))
            outage[1] = time.perf_counter()
        answers = {job: answer for each in clients for job, answer in each.result()[0].items()}
        waits = [1000 * seconds for each in clients for seconds, down in each.result()[1] if not down]

    rows = Counter(
        status for (status,) in sqlite3.connect(server.state / "jobs.sqlite").execute("SELECT status FROM jobs")
    )
    results = Counter(Counter(line["job"] for line in audit(server.state, "finished")).values())
    right = sum(answer["biomarkers"] == expected[slide]["biomarkers"] for slide, answer in answers.values())
    scored = sum(answer["status"] == "scored" for _, answer in answers.values())
    print(f"{len(KILLS_AFTER)} kills interrupted {len(audit(server.state, 'interrupted'))} running jobs")
    print(f"{len(answers)} jobs accepted; in the store {dict(rows)}; jobs by results in the audit log {dict(results)}")
    print(f"{scored} scored, {right} with the very scores and calls of predict")
    print(
        "{:,} status requests while the server was up: median {:.1f} ms, p95 {:.1f} ms, p99 {:.1f} ms".format(
            len(waits), *np.percentile(waits, [50, 95, 99])
        )
    )
    return rows == {"done": JOBS} and len(answers) == right == scored == JOBS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(not main(Path(name), Path(sys.argv[1]) if sys.argv[1:] else tiny_bundle(Path(name) / "bundle").folder))
