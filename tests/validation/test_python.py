"""Protocols as dicts and models, DataFrames in place of files, and results that explain themselves."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import validation
from device.errors import InputError
from tests.validation.study import GATE, changed
from validation.studies import KINDS, protocol_of, read_outline
from validation.studies.starters import write_starter
from validation.workflow.given import given

POSITIVE = np.arange(200) % 2 == 0
CASES = pd.DataFrame({"id": [f"c{n}" for n in range(200)], "er": POSITIVE})
SCORES = pd.DataFrame({"id": CASES["id"], "p": np.random.default_rng(0).normal(0.1 + 0.8 * POSITIVE, 0.25)})
PROTOCOLS = Path(__file__).parents[2] / "protocols"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gate(changes=None, cases=CASES, scores=SCORES):
    return changed(GATE, {"cases.file": cases, "device.scores.file": scores, **(changes or {})})


def with_frames(part):
    if isinstance(part, dict):
        return {key: pd.read_csv(each) if key == "file" else with_frames(each) for key, each in part.items()}
    return part


@pytest.mark.parametrize(
    "name", ["clinical", "comparison", "precision", "readers", "ordinal", "continuous", "survival"]
)
def test_frames_give_what_their_files_do_and_the_record_runs_again(name):
    path = write_starter(name, Path("study"))
    from_files = validation.run(path, report=False)
    run = validation.run(with_frames(validation.load(path)), "record", report=False)
    assert run.results.criteria == from_files.results.criteria
    pd.testing.assert_frame_equal(run.metrics, from_files.metrics)
    assert len(run.metrics) > 3
    assert not run.metrics.duplicated(["biomarker", "part", "metric"]).any()
    assert validation.verify("record").sound
    if name not in ("readers", "precision", "survival"):  # these have dates or names of slides, which no record keeps
        assert validation.run("record/protocol.yaml", report=False).results.criteria == run.results.criteria


@pytest.mark.parametrize("kind", KINDS)
def test_a_model_means_what_its_file_does(kind):
    path = PROTOCOLS / f"{kind}.yaml"
    model = protocol_of(read_outline(path), path)
    again = given(model)
    assert protocol_of(again.document, again.path) == model


def test_the_record_keeps_only_what_was_read_and_nothing_that_names_a_patient():
    cases = CASES.assign(name="Jane Roe", years=[93, 40] * 100, seen=pd.Timestamp("2021-03-25"), status="final")
    scores = SCORES.assign(id=SCORES["id"] + "_Roe", scan=SCORES["id"] + " Roe.svs", pathologist="Dr Roe")
    changes = {
        "subgroups": {"age": {"column": "years", "edges": [50]}},
        "cases.include": {"seen": {"matches": "^20"}, "status": "final"},
        "device.scores.slide": "scan",
        "device.scores.id_pattern": r"c\d+",
        "device.scores.trained_on": {"cases": {"file": pd.DataFrame({"id": ["t1 Roe.svs"]}), "id": "id"}},
    }
    folder = validation.run(gate(changes, cases, scores), report=False).folder
    first = {path.name: json.loads(path.read_text().splitlines()[0]) for path in folder.glob("*.jsonl")}
    assert first == {
        "cases.dataframe.jsonl": {"id": "c0", "er": "True", "years": "90+", "status": "final"},
        "device.scores.dataframe.jsonl": {"id": "c0", "p": str(SCORES["p"][0])},
    }
    assert not [path for path in folder.rglob("*.*") if b"Roe" in path.read_bytes() or b"2021-03" in path.read_bytes()]
    (folder / "cases.dataframe.jsonl").write_text("{}\n")
    assert not validation.verify(folder).sound


def test_cells_are_read_as_pandas_shows_them():
    cases = pd.DataFrame({"er": pd.Categorical([*POSITIVE.astype(int), None])}, pd.Index(np.arange(201.0), name="id"))
    scores = pd.Series(np.float32([0.7, 0.3] * 99 + [np.nan, 0.3]), pd.RangeIndex(200, name="id"), name="p")
    run = validation.run(gate(cases=cases, scores=scores), report=False)
    assert run.cases["call"].value_counts().to_dict() == {"negative": 100, "positive": 99, "no_result": 1, "": 1}
    assert run.cases.set_index("case_id")["score"]["0"] == 0.7


@pytest.mark.parametrize("days", [lambda days: days, list, np.asarray, lambda days: days.date])
def test_days_in_a_rule_match_a_column_of_days(days):
    seen = pd.date_range("2021-03-01", periods=200, unit="ns")
    changes = {"cases.exclude": {"seen": days(seen[:10])}, "seed": np.array(1)}
    run = validation.run(gate(changes, CASES.assign(seen=seen)), report=False)
    assert (run.cases["set"] == "test").sum() == 190


def test_an_index_may_repeat_a_name():
    cases = CASES.assign(lab="A").set_index(["id", "lab", "lab"])
    assert validation.run(gate(cases=cases), report=False).passed


@pytest.mark.parametrize("form", [str, Path])
def test_one_file_of_keys_needs_no_list(form):
    stored = Path(__file__).parents[1] / "formats/1"
    assert validation.verify(stored / "record", trust=form(stored / "key.pub")).approved


@pytest.mark.parametrize(
    ("protocol", "message"),
    [
        (gate({"cases": CASES}), r'protocol\["cases"\]: a DataFrame stands in place of a table\'s `file`'),
        (gate({"cases.id": "ID_"}), r'protocol\["cases"\]\["id"\]: cases.dataframe.jsonl has no column "ID_".*"id"'),
        (gate({"biomarkers.ER.refrence": "er"}), r'protocol\["biomarkers"\]\["ER"\]\["refrence"\].*reference'),
        (gate({"title": object()}), r'protocol\["title"\]: a protocol cannot hold'),
        (gate(scores=SCORES.assign(p=[0.5, "high"] * 100)), r'row 2, column "p": "high" is not a number'),
        (gate(scores=SCORES[:0]), "has no rows"),
        (gate(scores=SCORES[["id", "p", "p"]]), '2 columns named "p"'),
        (gate({"device.scores.columns.ER": "er"}, scores=CASES.copy()), "both the reference and the answer"),
        (gate({"cases.exclude": {"id": SCORES["p"] > 1}}), "a mask would match none"),
        ({}, '"kind" is required'),
        (CASES, "A protocol is a path, a dict or a model"),
    ],
)
def test_what_is_wrong_is_named_by_its_keys(protocol, message):
    with pytest.raises(InputError, match=message):
        validation.run(protocol, report=False)


def test_a_lock_holds_the_columns_that_count():
    assert validation.check(gate()).ready
    locked = validation.lock(gate(), "gate.lock.json", first_use=True)
    run = validation.run(gate(cases=CASES.assign(note="later")), lock=locked, report=False)
    assert run.manifest.lock.status == locked.state.status == "prespecified"
    assert validation.verify(run).passed
    for other in (gate(scores=SCORES.assign(p=SCORES["p"] + 1e-9)), gate({"seed": 2})):
        with pytest.raises(InputError, match="is not as it was locked"):
            validation.run(other, lock=locked.path, report=False)
    with pytest.raises(InputError, match="Name the lock's file"):
        validation.lock(gate())


def test_a_lock_for_any_candidate_frees_only_the_scores():
    lock = validation.lock(gate(), "gate.lock.json", any_candidate=True).path
    assert validation.run(gate({"device.version": "2"}, scores=SCORES.round(2)), lock=lock, report=False).passed
    with pytest.raises(InputError, match=r"cases\.dataframe\.jsonl"):
        validation.run(gate(cases=CASES[2:]), lock=lock, report=False)


def test_a_lock_before_the_data_holds_the_frames_that_there_are():
    waiting = {"device.scores.file": "device.scores.dataframe.jsonl"}
    checked = validation.check(gate(waiting))
    assert (checked.ready, checked.awaited) == (False, ["device.scores.dataframe.jsonl: no such file."])
    lock = validation.lock(gate(waiting), "gate.lock.json", before_data=True).path
    with pytest.raises(InputError, match=r"cases\.dataframe\.jsonl"):
        validation.run(gate(cases=CASES[2:]), lock=lock, report=False)
    assert validation.run(gate(), lock=lock, report=False).passed


def test_a_failure_explains_itself():
    strict = {"id": "<i>B", "biomarker": "ER", "metric": "trr", "at_least": 0.99}
    run = validation.run(gate({"acceptance": [*GATE["acceptance"], strict]}, scores=SCORES[40:]), report=False)
    lower = run.metrics.query("part == '' and metric == 'trr'")["lower"].item()
    assert repr(run) == f"<Run TEST: FAIL; not met: <i>B (lower bound ≥ 99.0% required, {lower:.1%} found)>"
    assert run.criteria["passed"].to_dict() == {"A": True, "<i>B": False}
    assert run.criteria.loc["<i>B", "observed"] == lower
    for page in (run._repr_html_(), validation.verify(run.folder)._repr_html_()):
        assert "&lt;i&gt;B" in page
        assert "<i>" not in page

    run = validation.run(gate(scores=SCORES[40:]), report=False)
    [code] = run.findings.query("fails")["code"]
    assert repr(run) == f"<Run TEST: FAIL; 1 of 1 criteria met; failing findings: {code}>"
    assert code in repr(validation.verify(run.folder))
    assert len(repr(run.results)) < 200
