"""A signature on a suite is one on each of its members."""

import shutil

import pytest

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
