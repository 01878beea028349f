import json

from tests.validation.gate import greyzone, pages
from validation import qualification
from validation.qualification import machine, slides, statistics, study
from validation.stats import paired


def test_this_copy_qualifies_without_touching_the_users_ledger(tmp_path, ledger):
    status, printed = greyzone("doctor", "--qualify", "--out", tmp_path / "out")
    assert status == 0, printed
    checks = json.loads((tmp_path / "out" / "qualification.json").read_text())["checks"]
    assert len(checks) > 20
    assert f"PASS {len(checks)} of {len(checks)} known answers" in pages(tmp_path / "out" / "qualification.pdf")[0]
    assert not ledger.exists()


def test_a_wrong_answer_or_a_crash_fails_it(monkeypatch):
    for module in (study, slides):
        monkeypatch.setattr(module, "checks", lambda _: [])
    monkeypatch.setattr(paired, "mcnemar", lambda *_: 0.001)
    monkeypatch.setattr(statistics, "deal", None)
    found = qualification.qualify([])
    assert not found.passed
    assert [check.found for check in found.checks if not check.passed] == [
        [0.001],
        ["TypeError: 'NoneType' object is not callable"],
    ]


def test_doctor_fails_only_for_what_is_required_and_says_how_to_get_it(monkeypatch):
    for required in (False, True):
        lack = machine.Capability(name="PDF", ok=False, required=required, detail="no Pango", remedy="Install Pango.")
        monkeypatch.setattr(machine, "examine", lambda lack=lack: [lack])
        status, printed = greyzone("doctor")
        assert (status, "Install Pango." in printed) == (int(required), True)
