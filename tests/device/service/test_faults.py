"""A failing archive, disk or step. Steps run in this process, and the archive is a stand-in on loopback."""

import asyncio
import errno
import sqlite3
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO

import httpx
import pytest
from pydicom import dcmread

import device
from device.errors import InputError
from device.service import dispatcher, intake, steps
from device.service.audit import Audit
from device.service.settings import Archive
from device.types import Reason, Refusal
from tests.device.service.dicom import write_series
from tests.device.service.harness import AUTHORIZATION, audit, eventually, result, submit
from tests.device.slides import tissue

UIDS = {"study_uid": "1.2.3", "series_uid": "1.2.3.4"}


@pytest.fixture
def archive(tmp_path):
    """Gives its `retrievals` and `stores` in turn, as status and body, and then behaves."""
    write_series(tmp_path / "series", tissue(nuclei=0.45), StudyInstanceUID="1.2.3", SeriesInstanceUID="1.2.3.4")
    parts = [
        b"--B\r\nContent-Type: application/dicom\r\n\r\n" + file.read_bytes() for file in tmp_path.glob("series/*")
    ]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            mock.asked.append(self.path)
            self.answer(*mock.retrievals.pop(0) if mock.retrievals else (200, mock.whole))

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            mock.received.append(dcmread(BytesIO(body.partition(b"\r\n\r\n")[2].rpartition(b"\r\n--")[0])))
            self.answer(*mock.stores.pop(0) if mock.stores else (200, b"{}"))

        def answer(self, status, body):
            self.send_response(status)
            self.send_header("Content-Type", 'multipart/related; type="application/dicom"; boundary="B"')
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.whole, mock.first_level_only = b"\r\n".join([*parts, b"--B--"]), parts[0] + b"\r\n--B\r\n"
        mock.retrievals, mock.stores, mock.asked, mock.received = [], [], [], []
        mock.settings = Archive(f"http://127.0.0.1:{mock.server_port}/web/")
        threading.Thread(target=mock.serve_forever, args=(0.01,)).start()
        yield mock
        mock.shutdown()


def test_an_outage_or_half_a_series_only_delays_a_job(start, archive):
    archive.retrievals = [(503, b""), (200, archive.first_level_only), (200, archive.whole[:-999])]
    with start(archive=archive.settings) as http:
        assert result(http, submit(http, json=UIDS))["biomarkers"]["ER"]["call"] == "positive"
    assert archive.asked == ["/web/studies/1.2.3/series/1.2.3.4"] * 4


@pytest.mark.parametrize(
    ("answers", "uids", "words"),
    [
        ([(503, b"")] * 6, UIDS, "answered 503. It was tried 6 times"),
        ([(302, b"")], UIDS, "answered 302"),
        ([(200, b"--B!<html>")], UIDS, "not DICOMweb"),
        ([], UIDS | {"series_uid": "1.2.9"}, "another series"),
    ],
)
def test_an_archive_that_does_not_give_the_series_means_no_result(start, archive, answers, uids, words):
    archive.retrievals = list(answers)
    with start(archive=archive.settings) as http:
        answer = result(http, submit(http, json=uids))
    assert (answer["reason"], len(archive.asked), archive.received) == ("not_retrieved", len(answers) or 1, [])
    assert words in answer["message"]


def test_a_report_is_sent_again_until_it_is_stored_even_after_a_restart(start, archive):
    archive.stores = [(503, b"")] * 999
    with start(archive=archive.settings) as http:
        job = submit(http, json=UIDS)
        eventually(lambda: archive.received)
        assert http.get(job).json()["report"] == "pending"
        assert "greyzone_reports_pending 1.0" in http.get("/metrics").text
    archive.stores = [(409, b""), (202, b'{"00081198": {"Value": [{}]}}')]
    before = len(archive.received)
    with start(archive=archive.settings) as http:
        eventually(lambda: http.get(job).json()["report"] == "stored")
    assert len(archive.received) == before + 3
    assert len({report.SOPInstanceUID for report in archive.received}) == 1


def test_reports_can_be_kept_out_of_the_archive(start, archive):
    with start(archive=Archive(archive.settings.url, store_reports=False)) as http:
        job = submit(http, json=UIDS)
        assert result(http, job)["status"] == "scored"
        assert http.get(job).json()["report"] is None
    assert archive.received == []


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
