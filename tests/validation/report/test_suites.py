"""A suite's summary page, and its signatures, which are those of each of its members too."""

import re
import shutil

import pytest
import yaml

import validation
from tests.validation.gate import PROTOCOL, QUICK, edit, greyzone, pages, write_gate

SUITE = """\
kind: suite
id: SUITE
title: A suite
members: {gate: protocol.yaml}
requirements: [{id: REQ-1, text: Calls are right., evidence: {gate: ER-1}}]
"""


def sign(record, key, meaning):
    assert greyzone("sign", record, "--key", key, "--role", "QA", "--meaning", meaning)[0] == 0


@pytest.fixture
def signed(tmp_path):
    write_gate(tmp_path, text=PROTOCOL + QUICK)
    (tmp_path / "suite.yaml").write_text(SUITE)
    record = validation.run(tmp_path / "suite.yaml", tmp_path / "record", report=False).folder
    for key in ("ours", "theirs"):
        assert greyzone("keygen", tmp_path / key, "--name", "Approver", "--no-passphrase")[0] == 0
    sign(record, tmp_path / "ours", "approved")
    return record


def approved(member, key):
    return greyzone("verify", member, "--trust", f"{key}.pub")[0] == 0


def test_a_member_is_approved_where_it_lies_and_nowhere_else(signed, tmp_path, monkeypatch):
    member = signed / "members" / "gate"
    assert approved(member, tmp_path / "ours") and not approved(member, tmp_path / "theirs")
    assert not approved(shutil.copytree(member, tmp_path / "alone"), tmp_path / "ours")
    monkeypatch.chdir(member)
    assert approved(".", tmp_path / "ours")


@pytest.mark.parametrize("name", ["gate", "another", ".git"])
def test_a_record_that_is_slipped_in_gains_no_approval(signed, tmp_path, name):
    shutil.rmtree(signed / "members" / name, ignore_errors=True)
    other = validation.run(tmp_path / "protocol.yaml", tmp_path / "other", report=False).folder
    assert not approved(shutil.copytree(other, signed / "members" / name), tmp_path / "ours")


def test_a_changed_or_rejected_suite_approves_no_member(signed, tmp_path):
    changed = shutil.copytree(signed, tmp_path / "changed")
    edit(changed / "protocol.yaml", "A suite", "Another")
    sign(signed, tmp_path / "ours", "rejected")
    assert not any(approved(suite / "members" / "gate", tmp_path / "ours") for suite in (changed, signed))


def test_the_members_pdfs_show_the_suites_signatures(signed, tmp_path):
    trust = "--trust", tmp_path / "ours.pub"
    assert greyzone("report", signed, "--out", tmp_path / "submission", *trust)[0] == 0
    assert greyzone("report", signed / "members" / "gate", "--out", tmp_path / "gate.pdf", *trust)[0] == 0
    assert (tmp_path / "gate.pdf").read_bytes() == (tmp_path / "submission" / "members" / "gate.pdf").read_bytes()
    text = pages(tmp_path / "gate.pdf")
    assert "Approved by Approver, with the suite (trusted key)" in text[0] and "before the record was" not in "".join(
        text
    )
    assert "Approved by Approver (trusted key)" in pages(tmp_path / "submission" / "report.pdf")[1]


def test_the_summary_keeps_to_one_page_and_counts_what_it_leaves_out(tmp_path):
    long = "A rather long text. " * 40
    protocol = yaml.safe_load(PROTOCOL) | {"title": long, "intended_use": long, "specimen_type": long, "scanners": long}
    protocol["device"]["description"] = dict.fromkeys(["networks", "tiles", "development_data"], long)
    protocol["acceptance"] = [
        protocol["acceptance"][0] | {"id": f"ER-{n}", "at_least": 0.4 + n / 100} for n in range(45)
    ]
    write_gate(tmp_path, text=yaml.safe_dump(protocol | {"deviations": [long, long + "!", long + "?"]}))
    (tmp_path / "suite.yaml").write_text(SUITE)
    record = validation.run(tmp_path / "suite.yaml", tmp_path / "record", report=False).folder
    assert greyzone("report", record, "--out", tmp_path / "suite.pdf")[0] == 0
    summary, verdict, *_ = pages(tmp_path / "suite.pdf")
    left_out = int(re.search(r"(\d+) more criteria", summary)[1])
    assert verdict.startswith("Suite of studies") and summary.count("lower bound") + left_out == 45
    assert "lower bound ≥ 84.0% Not met" in summary
