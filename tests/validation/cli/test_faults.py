"""Whatever goes wrong, there is a plain message, and no exit status that reads as a verdict."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from device.files import hash_folder
from tests.validation.gate import BARE, PROTOCOL, QUICK, greyzone, write_gate
from validation import cli

LATIN_1 = os.fsdecode("José".encode("latin-1"))
SIGN = "sign record --key key --meaning approved"


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(write_gate(tmp_path, text=PROTOCOL + QUICK, template=BARE).parent)
    monkeypatch.setenv("GREYZONE_LEDGER", "ledger")
    return tmp_path


@pytest.fixture
def record(here):
    assert greyzone("run", "--out", "record", "--no-report")[0] == 0
    return here / "record"


def test_protocol_yaml_is_the_default(here):
    assert "protocol.yaml can be run" in greyzone("check")[1]
    assert greyzone("lock", "--first-use")[0] == 0
    assert "Prespecified" in greyzone("run", "--no-report")[1]
    os.chdir("templates")
    assert greyzone("run") == (
        2,
        "protocol.yaml: no such file. `greyzone init clinical` writes a protocol to start from.\n",
    )


@pytest.mark.parametrize(
    ("error", "status", "said"),
    [
        (KeyboardInterrupt(), 130, "Interrupted."),
        (MemoryError(), 2, "out of memory"),
        (OSError(28, "No space left on device", "record"), 2, "record: No space left on device. Make room"),
        (BaseException("a panic"), 2, "greyzone crashed"),
        (SystemExit(0), 2, ""),
        (SystemExit(1), 2, ""),
        (SystemExit("a library gave up"), 2, "a library gave up"),
    ],
)
@pytest.mark.parametrize("place", ["validation.workflow.init.write_ready_to_run", "validation.cli.app"])
def test_only_a_command_gives_a_verdict(place, error, status, said, monkeypatch, capsys):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(place, fail)
    monkeypatch.setattr(sys, "argv", ["greyzone", "init", "clinical"])
    with pytest.raises(SystemExit) as stop:
        cli.main()
    assert (stop.value.code, said in capsys.readouterr().err) == (status, True)


def test_output_that_cannot_be_written_or_encoded(tmp_path):
    def keygen(name, encoding="utf-8", **streams):
        command = [sys.executable, "-c", "from validation.cli import main; main()", "keygen", tmp_path / name]
        settings = os.environ | {"PYTHONIOENCODING": encoding, "PYTHONUNBUFFERED": ""}
        return subprocess.run([*command, "--name", "QA", "--no-passphrase"], env=settings, check=False, **streams)

    done = keygen("東京", "cp1252", capture_output=True)
    assert (done.returncode, rb"\u6771\u4eac.pub" in done.stdout) == (0, True)
    closed, pipe = os.pipe()
    os.close(closed)
    assert keygen("piped", stdout=pipe, stderr=pipe).returncode == 2
    assert keygen("東京", stderr=pipe).returncode == 2  # refused, with nowhere to say so
    os.close(pipe)


def test_nothing_is_written_into_a_record_or_a_bundle(record):
    Path("bundle").mkdir()
    for name in ("manifest.json", "manifest.sha256"):
        Path("bundle", name).touch()
    before = hash_folder(record.parent)
    commands = ["run --out", "lock --out", "report record --out", "keygen --name QA", "templates", "init precision"]
    commands += [
        "predict a b --out",
        "bundle create a --out",
        "align a b --out",
        "demo --out",
        "doctor --qualify --out",
    ]
    for command in commands:
        for target in ("record/new.pdf", "bundle/deep/new.pdf"):
            status, said = greyzone(*command.split(), target)
            assert (status, "which must not change" in said) == (2, True), command
    assert hash_folder(record.parent) == before


def test_wrong_kinds_of_argument(record):
    Path("loop").symlink_to("loop")
    with Path("slide.svs").open("wb") as slide:
        slide.truncate(2**29)
    greyzone("keygen", "key", "--name", "QA", "--no-passphrase")
    refusals = {
        "run templates": "is a directory",
        "lock --out templates": "is a directory",
        f"lock --out {'x' * 300}": "x: File name too long.",
        "run --out cases.csv/record": "cases.csv/record: Not a directory.",
        "run --out loop": "loop",
        "sign loop --key key --role QA --meaning approved": "neither a record nor a bundle",
        "check --lock slide.svs": "Is it the right file?",
        "verify record --trust slide.svs": "Is it the right file?",
        "sign record --key slide.svs --role QA --meaning approved": "Is it the right file?",
        f"keygen new --no-passphrase --name {LATIN_1}": "not UTF-8",
        f"{SIGN} --role {LATIN_1}": "not UTF-8",
        f"{SIGN} --role QA --comment {LATIN_1}": "not UTF-8",
        f"lock --amend {LATIN_1}": "not UTF-8",
    }
    for command, cause in refusals.items():
        status, said = greyzone(*command.split())
        assert (status, cause in said) == (2, True), (command, said)


def test_keygen_finishes_a_pair_but_never_passes_a_bare_key_for_an_encrypted_one(here, monkeypatch):
    command = ["keygen", "key", "--name", "QA"]
    greyzone(*command, "--no-passphrase")
    pair = hash_folder(here)
    Path("key.pub").unlink()
    monkeypatch.setenv("GREYZONE_PASSPHRASE", "secret")
    assert greyzone(*command)[0] == 2
    assert "was there already" in greyzone(*command, "--no-passphrase")[1]
    assert hash_folder(here) == pair


def test_every_view_speaks_of_agreement_without_a_gold_standard(here):
    text = PROTOCOL.replace("reference: er,", "reference: er, gold_standard: false,").replace("accuracy", "sensitivity")
    write_gate(here, text=text)
    printed = greyzone("run", "--out", "record", "--no-report")[1]
    for view in (printed, Path("record/junit.xml").read_text(), Path("record/summary.md").read_text()):
        assert "ER positive percent agreement" in view
        assert "ER sensitivity" not in view


def test_a_long_protocol_is_refused_before_it_is_read_to_the_end(here, monkeypatch):
    monkeypatch.setattr("validation.protocol.text.MAX_VALUES", 100)
    Path("protocol.yaml").write_text("a: [" + "1, " * 200 + "]\n: : }")
    assert greyzone("check") == (2, "protocol.yaml, line 1: over 100 values.\n")
