"""What the audit log keeps, and what is left of a job that was deleted."""

import resource
from types import SimpleNamespace

import pytest

from device.service import audit as audit_module
from device.service.audit import DENIALS_PER_HOUR, Audit
from tests.device.service.archive import UIDS
from tests.device.service.harness import audit, eventually, files_holding, result, submit


def test_no_file_holds_anything_of_a_deleted_job_but_who_did_what(start, archive, slides, tmp_path):
    state, named = tmp_path / "state", {"patient": "SECRET-P", "specimen": "SECRET-S", "accession": "SECRET-A"}
    with start(archive=archive.settings) as http:
        kept = submit(http, json={"path": "unscaled.svs", "patient": "KEPT"})
        jobs = [
            submit(
                http, "SECRET-KEY", content=(slides / "positive.svs").read_bytes(), params={"name": "SECRET", **named}
            ),
            submit(http, json={"path": "indeterminate.svs", **named}),
            submit(http, json=UIDS),
        ]
        hashes = [result(http, job)["slide_hash"] for job in jobs]
        eventually(lambda: archive.received)
        private = ["SECRET", "PATIENT-4711", "ACCESSION-0815", "1.2.3.4", "indeterminate", '"call":"positive"', *hashes]
        assert all(files_holding(state, text) for text in private)
        assert [http.delete(job).status_code for job in jobs] == [204] * 3
        assert files_holding(state, *private) == []
        assert http.get(f"{kept}/fhir").json()["entry"][0]["resource"]["subject"]["identifier"]["value"] == "KEPT"
    for event in ("accepted", "read", "deleted"):
        assert {(job, "default") for job in jobs} <= {
            (f"/v1/jobs/{at['job']}", at["client"]) for at in audit(state, event)
        }


def test_what_a_decoder_prints_is_erased_with_its_job(server):
    job = submit(server.http, json={"path": "positive.svs"})
    result(server.http, job)
    printed_to = {file.path for file in server.worker().open_files() if file.fd in (1, 2)}
    assert printed_to == {str(server.state / job.removeprefix("/v1/") / "decoder.log")}


def test_wrong_tokens_beyond_a_few_are_only_counted(start, tmp_path):
    with start() as http:
        assert {http.get("/v1/device", headers={"Authorization": "Bearer x"}).status_code for _ in range(100)} == {401}
        assert http.get("/v1/device").status_code == 200
    assert len(audit(tmp_path / "state", "denied")) == DENIALS_PER_HOUR
    assert [line["count"] for line in audit(tmp_path / "state", "denied_more")] == [100 - DENIALS_PER_HOUR]


def test_each_hour_records_denials_afresh(tmp_path, monkeypatch):
    log = Audit(tmp_path / "audit.jsonl")
    for now in (0, 3600):
        monkeypatch.setattr(audit_module, "time", SimpleNamespace(monotonic=lambda now=now: now))
        for _ in range(DENIALS_PER_HOUR + 5):
            log.denied("127.0.0.1")
    assert len(audit(tmp_path, "denied")) == 2 * DENIALS_PER_HOUR
    assert [line["count"] for line in audit(tmp_path, "denied_more")] == [5]


def test_a_full_disk_leaves_no_half_line(tmp_path):
    log, limits = Audit(tmp_path / "audit.jsonl"), resource.getrlimit(resource.RLIMIT_FSIZE)
    log.record("started")
    before = log.file.read_bytes()
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 10, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            log.record("accepted")
        log.denied("127.0.0.1")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert log.file.read_bytes() == before
