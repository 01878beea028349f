import os
import signal
import socket
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import pytest

from device.errors import CrashError, GreyzoneError, InputError
from tests.validation.cluster import cluster
from validation.work import execution
from validation.work.execution import each


@pytest.fixture(scope="module")
def scheduler():
    with cluster(workers=2, threads=2, CUDA_VISIBLE_DEVICES="3,5") as running:
        yield running.scheduler_address


def test_without_a_scheduler_jobs_run_here_and_dask_is_not_loaded():
    script = (
        "from validation.work.execution import each; import sys; print(list(each(abs, [-1, 2])), 'dask' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[(-1, 1), (2, 2)] False\n"


def test_each_worker_runs_one_job_at_a_time_on_a_gpu_of_its_own(scheduler):
    def watch(_):
        start = time.monotonic()
        time.sleep(0.05)
        return os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"], start, time.monotonic()

    runs = sorted(result for _, result in each(watch, range(16), scheduler))
    assert sorted(gpu for _, gpu in {run[:2] for run in runs}) == ["3", "5"]
    assert all(a[3] <= b[2] for a, b in pairwise(runs) if a[0] == b[0])


def test_jobs_arrive_untouched_and_equal_ones_all_run(scheduler):
    jobs = [(abs, -1), (abs, -1), {"a": [1]}]
    assert sorted(result for _, result in each(repr, jobs, scheduler)) == sorted(map(repr, jobs))


def test_relative_paths_mean_the_same_on_a_worker(scheduler, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("note").write_text("here")
    assert dict(each(Path.read_text, [Path("note")], scheduler)) == {Path("note"): "here"}


def test_an_error_in_a_job_reaches_the_caller(scheduler):
    def refuse(job):
        raise InputError(f"{job} is unusable")

    with pytest.raises(InputError, match="a is unusable"):
        list(each(refuse, ["a"], scheduler))


def test_a_worker_of_another_release_is_refused(scheduler, monkeypatch):
    monkeypatch.setattr(execution, "version", lambda _: "0.0.1")
    with pytest.raises(GreyzoneError, match=r"Install 0\.0\.1 on every worker"):
        list(each(abs, [1], scheduler))


def test_a_killed_worker_loses_and_repeats_no_result(scheduler, tmp_path):
    def square(job):
        if job == 7 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return job * job

    assert sorted(each(square, range(20), scheduler)) == [(job, job * job) for job in range(20)]
    assert (tmp_path / "killed").exists()


def test_a_job_that_keeps_killing_workers_is_named_after_the_rest_finish(scheduler):
    def deadly(job):
        return os.kill(os.getpid(), signal.SIGKILL) if job == "bad" else job

    finished = []
    with pytest.raises(GreyzoneError, match="killed every worker that ran it: bad\nLook"):
        finished.extend(job for job, _ in each(deadly, ["a", "bad", "b", "c", "d"], scheduler))
    assert sorted(finished) == ["a", "b", "c", "d"]


def test_a_job_whose_reading_process_dies_does_not_stop_the_others(scheduler):
    def crashing(job):
        if job == "bad":
            raise CrashError("A process died.")
        return job

    finished = []
    with pytest.raises(GreyzoneError, match="killed every worker that ran it: bad"):
        finished.extend(job for job, _ in each(crashing, ["bad", "a", "b", "c"], scheduler))
    assert sorted(finished) == ["a", "b", "c"]


def test_a_scheduler_that_goes_away_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(execution, "CONNECT_SECONDS", 1)
    with cluster(workers=1) as running:
        results = each(time.sleep, [0.05] * 200, running.scheduler_address)
        next(results)
    with pytest.raises(GreyzoneError, match="went away"):
        list(results)


def test_an_address_with_no_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(execution, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "nonsense://", "tcp://127.0.0.1:port"):
            with pytest.raises(InputError, match="No Dask scheduler answers"):
                list(each(abs, [1], address))


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"pip install '\.\[cluster\]'"):
        list(each(abs, [1], "tcp://127.0.0.1:0"))
