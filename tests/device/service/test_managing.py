"""Finding, exporting and erasing jobs, and tokens that may do only some of that."""

import io
import json
import logging
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

import device
from device.heatmap import geojson
from device.service import store
from device.service.jobs import Subject
from device.service.search import hints
from tests.device.bundles import tiny_bundle
from tests.device.service.harness import TOKEN, audit, eventually, files_holding, result, submit

ORDERS = [
    {"path": "negative.svs", "patient": "ward|SYN-1", "accession": "SYN-A", "site": "=North", "scanner": "S, 1"},
    {"path": "positive.svs", "patient": "clinic|SYN-1", "accession": "SYN-B"},
    {"path": "unscaled.svs", "patient": "SYN-2", "accession": "SYN-C", "specimen": "SYN-1"},
    {"path": "positive.svs", "patient": "ward|SYN-1", "accession": "SYN-D"},
]


def filled(http, orders=ORDERS):
    jobs = [submit(http, json=order) for order in orders]
    return [job for job in jobs if result(http, job)]


def accessions(http, **search):
    page = http.get("/v1/jobs", params=search).raise_for_status().json()
    assert http.post("/v1/jobs/search", json=search).json() == page
    return "".join(job["accession"][-1] for job in page["jobs"])


def test_jobs_are_found_by_identifier_status_and_day_and_no_log_learns_whose(start, tmp_path, caplog):
    caplog.set_level(logging.INFO, "greyzone.service")
    with start() as http:
        second = http.get(filled(http)[1]).json()["accepted"]
        today = datetime.fromisoformat(second).date()
        assert accessions(http) == accessions(http, status="done") == "DCBA"
        assert [accessions(http, patient=each) for each in ("SYN-1", "ward|SYN-1", "x|SYN-2", "SYN")] == [
            "DBA",
            "DA",
            "",
            "",
        ]
        assert (accessions(http, specimen="SYN-1"), accessions(http, patient="SYN-1", accession="SYN-B")) == ("C", "B")
        assert (accessions(http, status="queued"), accessions(http, since=second)) == ("", "DCB")
        assert accessions(http, until=second) == "BA"
        assert "B" in accessions(http, since=str(today), until=str(today))
        assert "B" not in accessions(http, until=str(today - timedelta(1))) + accessions(
            http, since=str(today + timedelta(1))
        )
        for wrong in (
            {"since": "2027-02-30"},
            {"until": "0001-01-01T00:00+05:00"},
            {"until": "20270325"},
            {"limit": 0},
            {"patient_id": "SYN-1"},
        ):
            assert http.get("/v1/jobs", params=wrong).status_code == 422
        assert http.post("/v1/jobs/search", params={"patient": "SYN-1"}, json={}).status_code == 422
        assert {file.parent.parent.name for file in files_holding(tmp_path / "state", "SYN-")} == {"jobs"}
    assert "SYN-" not in "".join(each.getMessage() for each in caplog.records if each.name == "greyzone.service")
    assert len(audit(tmp_path / "state", "listed")[0]["jobs"]) == 4


def test_pages_skip_and_repeat_nothing_while_jobs_come_and_go_and_hints_collide(start):
    wanted = hints(Subject(patient="SYN-1"))
    twin = next(name for name in map(str, range(10**6)) if hints(Subject(patient=name)) == wanted)
    with start() as http:
        jobs = filled(http, [{"path": "unscaled.svs", "patient": twin if n % 3 else "SYN-1"} for n in range(13)])
        seen, search = [], {"patient": "SYN-1", "limit": 2}
        while search.get("cursor", 1):
            page = http.get("/v1/jobs", params=search).json()
            seen += [f"/v1/jobs/{job['id']}" for job in page["jobs"]]
            search["cursor"] = page["next"]
            filled(http, [{"path": "unscaled.svs", "patient": "SYN-1"}])
            http.delete(seen[-1])
    assert seen == jobs[::-3]


def test_the_export_has_each_jobs_place_scores_and_device(start, tmp_path):
    with start(site="Main", scanner="S0") as http:
        assert http.get("/v1/export").text.startswith("job,finished,site,scanner,ER_score,ER_call,HER2/neu_score")
        jobs = filled(http)
        answers = [result(http, job)["biomarkers"]["ER"] for job in jobs]
    with start(bundle=tiny_bundle(tmp_path / "other", ("PR",)).folder) as http:
        filled(http, ORDERS[1:2])
        text, named = (http.get("/v1/export", params={"identifiers": each}).text for each in (False, True))
        assert len(http.get("/v1/export", params={"until": "2000-01-01"}).text.splitlines()) == 1
    table = pd.read_csv(io.StringIO(text), dtype=str, na_filter=False)
    assert "SYN-" not in text and pd.read_csv(io.StringIO(named))["accession"].tolist()[:2] == ["SYN-A", "SYN-B"]
    assert table["job"][:4].tolist() == [job.rpartition("/")[2] for job in jobs]
    assert table["site"].tolist() == ["'=North", "Main", "Main", "Main", ""] and table["scanner"][0] == "S, 1"
    assert table["ER_score"].tolist() == [str(each["score"] or "") for each in answers] + [""]
    assert table["ER_call"].tolist() == ["negative", "positive", "no_result", "positive", ""]
    assert table["repeat"].tolist() == ["false", "false", "false", "true", "false"]
    assert (table["bundle_digest"].nunique(), table["PR_call"][4]) == (2, "positive")


def test_tiles_and_geojson_are_those_of_predict(start, served_bundle, slides):
    expected = device.predict_slide(served_bundle, slides / "positive.svs", device.FAST).tile_scores
    with start() as http:
        scored, refused = filled(http, ORDERS[1:3])
        tiles, features = http.get(f"{scored}/tiles").json(), http.get(f"{scored}/geojson")
        assert {http.get(f"{refused}/{what}").status_code for what in ("tiles", "geojson")} == {404}
    assert [tiles["x"], tiles["y"], tiles["side"]] == [*expected.xy.T.tolist(), 64]
    assert tiles["scores"]["ER"] == expected.scores["ER"].tolist()
    assert (features.json(), features.headers["content-type"]) == (geojson(expected, (0, 0)), "application/geo+json")


def test_old_jobs_are_erased_only_if_a_period_is_set(start, tmp_path, monkeypatch):
    class Later(datetime):
        @classmethod
        def now(cls, zone=UTC):
            return datetime.now(zone) + timedelta(30)

    with start() as http:
        kept, waiting = filled(http, ORDERS[:2])
        with http.app.state.service.store._transaction() as db:
            db.execute("UPDATE jobs SET report = 'pending' WHERE id = ?", (waiting.rpartition("/")[2],))
    monkeypatch.setattr(store, "datetime", Later)
    for days in (None, 30.1):
        with start(keep_days=days) as http:
            assert not http.app.state.service.store.expire_next(timedelta(30.1))
            assert accessions(http) == "BA"
    with start(keep_days=29.9) as http:
        eventually(lambda: http.get(kept).status_code == 404)
    assert [line["job"] for line in audit(tmp_path / "state", "expired")] == [kept.rpartition("/")[2]]
    assert files_holding(tmp_path / "state", "SYN-A") == [] != files_holding(tmp_path / "state", "SYN-B")


@pytest.mark.parametrize(
    ("limit", "allowed"),
    [
        ("submit", {"submit", "status", "device"}),
        (
            "read",
            {
                "status",
                "device",
                "jobs",
                "search",
                "export",
                "metrics",
                "result",
                "fhir",
                "heatmap",
                "tiles",
                "geojson",
            },
        ),
    ],
)
def test_a_limited_token_reaches_only_its_routes(start, tmp_path, monkeypatch, limit, allowed):
    monkeypatch.delenv("GREYZONE_TOKEN")
    (tmp_path / "state").mkdir()
    (tmp_path / "state/tokens").write_text(f"admin {TOKEN}\nlimited {'x' * 16} {limit}\n")
    with start() as http:
        (job,) = filled(http, ORDERS[:1])
        statuses = {
            about["operationId"]: http.request(
                method, path.replace("/v1/jobs/{job}", job), headers={"Authorization": f"Bearer {'x' * 16}"}
            ).status_code
            for path, methods in http.get("/openapi.json").json()["paths"].items()
            for method, about in methods.items()
        }
        assert http.get(job).status_code == 200
    assert {name for name, status in statuses.items() if status != 403} == allowed | {"health"}
    assert {line["client"] for line in audit(tmp_path / "state", "forbidden")} == {"limited"}


def test_without_evidence_every_result_says_so(start):
    with start() as http:
        (job,) = filled(http, ORDERS[:1])
        assert result(http, job)["validation"] == "No validation was shown for this device."
        entries = [json.dumps(entry) for entry in http.get(f"{job}/fhir").json()["entry"][:-1]]
        assert len(entries) == 3 and all("No validation was shown" in entry for entry in entries)
        assert http.get("/v1/device").json()["evidence"] is None
