import pytest


@pytest.fixture(autouse=True)
def ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("GREYZONE_LEDGER", str(tmp_path / "state" / "ledger.jsonl"))
    return tmp_path / "state" / "ledger.jsonl"
