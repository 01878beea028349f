"""Real signals to the real processes."""

import signal

import psutil
import pytest

from tests.device.service.harness import Server, audit, eventually, result, submit


@pytest.fixture(scope="module")
def fragile(served_bundle, slides, tmp_path_factory):
    options = ["--slides", slides, "--max-queue", 3, "--timeout", 3]
    with Server(served_bundle, tmp_path_factory.mktemp("fragile"), *options) as running:
        yield running


def stuck_job(server):
    """A job whose decoder has stopped dead, and that decoder."""
    worker = server.worker()
    worker.suspend()
    job = submit(server.http, json={"path": "positive.svs"})
    eventually(lambda: server.http.get(job).json()["status"] == "running")
    return job, worker


def test_a_decoder_that_crashes_costs_one_job(fragile):
    job, worker = stuck_job(fragile)
    following = submit(fragile.http, json={"path": "positive.svs"})
    worker.send_signal(signal.SIGSEGV)
    worker.resume()
    answer = result(fragile.http, job)
    assert (answer["reason"], answer["biomarkers"]["ER"]["call"]) == ("crashed", "no_result")
    assert result(fragile.http, following)["biomarkers"]["ER"]["call"] == "positive"
    assert "Segmentation fault" in (fragile.state / "decoder.log").read_text()
    assert "Segmentation fault" not in fragile.log.read_text()


def test_a_decoder_that_hangs_costs_one_job_and_the_queue_behind_it_is_bounded(fragile):
    job, worker = stuck_job(fragile)
    waiting = [submit(fragile.http, key, json={"path": "negative.svs"}) for key in "ab"]
    for request in ({"json": {"path": "negative.svs"}}, {"content": b"slide"}):
        refused = fragile.http.post("/v1/jobs", **request)
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "30")
    assert submit(fragile.http, "a", json={"path": "negative.svs"}) == waiting[0]
    assert fragile.http.get(f"{job}/result").status_code == fragile.http.delete(job).status_code == 409
    assert fragile.http.delete(waiting[1]).status_code == 204

    assert result(fragile.http, job)["reason"] == "timed_out"
    assert not worker.is_running()
    assert result(fragile.http, waiting[0])["biomarkers"]["ER"]["call"] == "negative"


def test_accepted_jobs_survive_a_killed_server_with_one_result_each(fragile, slides):
    earlier = submit(fragile.http, json={"path": "indeterminate.svs"})
    first_answer = result(fragile.http, earlier)
    running, worker = stuck_job(fragile)
    upload = {"key": "upload", "content": (slides / "negative.svs").read_bytes()}
    queued = submit(fragile.http, **upload)
    fragile.kill()
    worker.resume()
    eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    fragile.start()

    with fragile.client() as http:
        assert submit(http, **upload) == queued
        assert [result(http, job)["biomarkers"]["ER"]["call"] for job in (running, queued)] == ["positive", "negative"]
        assert result(http, earlier) == first_answer
    finished = [f"/v1/jobs/{line['job']}" for line in audit(fragile.state, "finished")]
    assert [finished.count(job) for job in (earlier, running, queued)] == [1, 1, 1]


def test_stopping_returns_the_running_job_to_the_queue(fragile):
    job, _ = stuck_job(fragile)
    fragile.process.terminate()
    assert fragile.process.wait(30) == 0
    assert audit(fragile.state, "stopped")
    assert job.rpartition("/")[2] not in [line["job"] for line in audit(fragile.state, "finished")]
