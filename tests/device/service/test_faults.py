"""A failing disk or step. Steps run in this process."""

import asyncio
import errno
import shutil
import sqlite3
from functools import partial

import httpx
import pytest

import device
from device.errors import InputError
from device.service import dispatcher, intake, steps
from device.service.audit import Audit
from device.service.settings import Archive
from device.types import Reason, Refusal
from tests.device.service.archive import UIDS
from tests.device.service.harness import AUTHORIZATION, audit, eventually, result, submit


def test_only_configured_sources_are_taken(start):
    with start(slides=None) as http:
        assert "without --slides" in http.post("/v1/jobs", json={"path": "positive.svs"}).text
        assert "without --dicomweb" in http.post("/v1/jobs", json=UIDS).text


def test_the_services_own_files_are_no_slides(start, tmp_path):
    with start(slides=tmp_path) as http:
        assert http.post("/v1/jobs", json={"path": "state/jobs.sqlite"}).status_code == 422


def test_a_crash_while_drawing_does_not_cost_the_calls(start, monkeypatch):
    def crash(*_):
        raise Refusal(Reason.CRASHED, "")

    monkeypatch.setattr(steps, "keep_for_heatmaps", crash)
    with start() as http:
        job = submit(http, json={"path": "positive.svs"})
        assert result(http, job)["biomarkers"]["ER"]["call"] == "positive"
        assert http.get(f"{job}/heatmap?biomarker=ER").status_code == 404


def test_a_job_that_always_breaks_the_service_ends_and_its_name_is_not_logged(start, monkeypatch, caplog):
    monkeypatch.setattr(steps, "locate", lambda _, name: int(name))
    with start() as http:
        assert result(http, submit(http, json={"path": "positive.svs"}))["reason"] == "crashed"
    assert "ValueError" in caplog.text
    assert "positive.svs" not in caplog.text


def test_a_full_disk_refuses_new_jobs_and_only_delays_accepted_ones(start, tmp_path, monkeypatch):
    full, record = {"accepted"}, Audit.record

    def record_if_room(self, event, **facts):
        if event in full:
            failures.append(event)
            raise OSError(errno.ENOSPC, "No space left on device")
        record(self, event, **facts)

    failures = []
    monkeypatch.setattr(Audit, "record", record_if_room)
    with start() as http:
        assert http.post("/v1/jobs", content=b"slide").status_code == 507
        assert http.post("/v1/jobs", json={"path": "positive.svs"}).status_code == 507
        assert list((tmp_path / "state/jobs").iterdir()) == []
        full = {"finished"}
        job = submit(http, json={"path": "unscaled.svs"})
        eventually(lambda: failures.count("finished") > dispatcher.MAX_ATTEMPTS)
        assert http.get("/v1/health").status_code == 503
        full = set()
        assert result(http, job)["reason"] == "no_resolution"
        eventually(lambda: http.get("/v1/health").status_code == 200)
    with sqlite3.connect(tmp_path / "state/jobs.sqlite") as jobs:
        assert (
            jobs.execute("SELECT count(*) FROM jobs").fetchone()
            == (len(audit(tmp_path / "state", "finished")),)
            == (1,)
        )


def test_a_stalled_upload_gives_up_its_place(start, monkeypatch):
    async def stalling():
        yield b"II*"
        await asyncio.sleep(60)

    async def three_uploads(app):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://service") as http:
            post = partial(http.post, "/v1/jobs", headers=AUTHORIZATION)
            return [*await asyncio.gather(post(content=stalling()), post(content=stalling())), await post(content=b"x")]

    monkeypatch.setattr(intake, "SILENCE_SECONDS", 0.5)
    with start(max_queue=1) as http:
        assert [answer.status_code for answer in asyncio.run(three_uploads(http.app))] == [408, 429, 202]


def test_a_result_keeps_its_device_when_the_bundle_changes(start, served_bundle, tmp_path):
    with start() as http:
        job = submit(http, json={"path": "positive.svs"})
        before = http.get(f"{job}/fhir?wait=60").raise_for_status().json()
    (tmp_path / "state/jobs/left-by-a-crash").mkdir()
    with start(bundle=device.open_bundle(served_bundle).derive(tmp_path / "next", version="2").folder) as http:
        assert http.get("/v1/device").json()["version"] == "2"
        assert http.get(f"{job}/fhir").json() == before
    assert not (tmp_path / "state/jobs/left-by-a-crash").exists()


def test_state_that_is_in_use_or_not_the_services_own_is_refused(start, served_bundle, tmp_path):
    (tmp_path / "other/jobs/precious").mkdir(parents=True)
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged/jobs.sqlite").write_text("not a database " * 99)
    refused = {
        "Another service": {},
        "holds files": {"state": tmp_path / "other"},
        "cannot be used": {"state": tmp_path / "damaged"},
        "(?s)--slides.*--state.*--dicomweb": {
            "slides": tmp_path / "absent",
            "state": served_bundle / "state",
            "archive": Archive("pacs:8042"),
        },
    }
    with start():
        for words, changes in refused.items():
            with pytest.raises(InputError, match=words), start(**changes):
                pass
    assert (tmp_path / "other/jobs/precious").exists()


def test_a_job_whose_folder_was_removed_by_hand_holds_up_no_other(start, tmp_path):
    with start() as http:
        http.app.state.service.dispatcher.stop()
        lost, following = (submit(http, json={"path": "positive.svs"}) for _ in range(2))
    shutil.rmtree(tmp_path / "state" / lost.removeprefix("/v1/"))
    with start() as http:
        assert [result(http, job)["status"] for job in (lost, following)] == ["no_result", "scored"]


def test_the_state_of_a_later_release_is_left_alone(start, tmp_path):
    (tmp_path / "state").mkdir()
    sqlite3.connect(tmp_path / "state/jobs.sqlite").execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(InputError, match="later release"), start():
        pass
