"""Records, bundles, keys and ledgers go through file managers, Git and model caches."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import device
import validation
from device.errors import IntegrityError
from tests.device.bundles import tiny_bundle
from tests.validation.gate import PROTOCOL, QUICK, greyzone, write_gate

STORED = Path(__file__).parents[2] / "formats/1"
KEY = STORED / "keys/plain.key"
CLUTTER = [".DS_Store", "._cases.csv", "._a.pub", "Thumbs.db", "Desktop.ini", ".gitignore", ".gitkeep", ".git/HEAD"]


@pytest.fixture(params=["records/suite", "records/clinical-bundle", "studies/clinical-bundle/bundle"])
def stored(request, tmp_path):
    return shutil.copytree(STORED / request.param, tmp_path / "copy")


def litter(root):
    for folder in [root, *filter(Path.is_dir, root.rglob("*"))]:
        (folder / ".git").mkdir()
        for name in CLUTTER:
            (folder / name).write_bytes(b"\0\5\x16\7\xff")


def convert(path, old=b"\n", new=b"\r\n"):
    path.write_bytes(path.read_bytes().replace(old, new))


def test_clutter_is_let_be_and_any_other_file_is_not(stored, tmp_path):
    keys = shutil.copytree(STORED / "keys", tmp_path / "keys")
    for folder in (stored, keys):
        litter(folder)
    assert validation.verify(stored, trust=[keys]).approved
    assert greyzone("sign", stored, "--key", KEY, "--role", "QA", "--meaning", "reviewed")[0] == 0
    for name in (".notes", ".gitx", "Thumbs.db.csv", "._folder/notes", "signatures/.notes"):
        (stored / name).parent.mkdir(exist_ok=True)
        (stored / name).touch()
        assert validation.verify(stored).problems[0].startswith(f"{name}: extra")
        (stored / name).unlink()
    assert validation.verify(stored).sound and (stored / ".DS_Store").exists()


def test_clutter_among_templates_is_no_input(tmp_path):
    protocol = write_gate(tmp_path, text=PROTOCOL + QUICK)
    assert greyzone("lock", protocol)[0] == 0
    (tmp_path / "templates/._clinical.html").write_bytes(b"\0\5\x16\7\xff")
    assert greyzone("check", protocol)[0] == 0


@pytest.mark.skipif(not shutil.which("git"), reason="git is not on PATH")
def test_a_new_record_and_bundle_survive_git_on_windows(tmp_path):
    def git(*arguments):
        settings = ["-c", "core.autocrlf=true", "-c", "user.name=QA", "-c", "user.email=qa@localhost"]
        environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
        subprocess.run(["git", *settings, *arguments], cwd=tmp_path / "a", env=environment, check=True)

    validation.run(write_gate(tmp_path / "a"), tmp_path / "a/record", report=False)
    greyzone("sign", tmp_path / "a/record", "--key", KEY, "--role", "QA", "--meaning", "approved")
    tiny_bundle(tmp_path / "a/bundle")
    for command in (["init"], ["add", "."], ["commit", "-m", "Evidence"], ["clone", ".", "../b"]):
        git(*command)
    assert b"\r\n" in (tmp_path / "b/protocol.yaml").read_bytes()
    assert validation.verify(tmp_path / "b/record", trust=[KEY.parent]).approved
    assert validation.verify(tmp_path / "b/bundle").sound


def test_changed_line_endings_are_named(stored):
    for path in [*stored.glob("*.json"), *stored.glob("*.md"), *stored.glob("*.csv"), *stored.glob("sig*/*/*.json")]:
        before = path.read_bytes()
        convert(path, *([b"\r\n", b"\n"] if path.suffix == ".csv" else []))
        problems = validation.verify(stored).problems
        assert problems and all("line endings" in problem for problem in problems), path
        path.write_bytes(before)


def test_a_ledger_and_a_lock_with_changed_line_endings_still_hold(tmp_path, monkeypatch):
    monkeypatch.setenv("GREYZONE_LEDGER", str(ledger := tmp_path / "ledger.jsonl"))
    protocol = write_gate(tmp_path)
    assert greyzone("lock", protocol, "--first-use")[0] == 0
    for path in (ledger, tmp_path / "protocol.lock.json"):
        convert(path)
    status, printed = greyzone("ledger")
    assert (status, "line endings were changed" in printed) == (0, True)
    assert validation.run(protocol, tmp_path / "record", report=False).manifest.lock.status == "prespecified"
    assert greyzone("ledger", tmp_path / "record")[0] == 0


def test_a_bundle_of_links_verifies_just_when_it_loads(tmp_path):
    cache = shutil.copytree(STORED / "studies/clinical-bundle/bundle", tmp_path / "cache")
    linked = shutil.copytree(cache, tmp_path / "bundle", copy_function=os.symlink)
    assert validation.verify(linked, trust=[KEY.parent]).approved and device.open_bundle(linked)
    for target in ("nowhere", cache, cache / "manifest.json"):
        (linked / "more").symlink_to(target)
        assert validation.verify(linked).problems[0].startswith("more: ")
        with pytest.raises(IntegrityError, match="more: "):
            device.open_bundle(linked)
        (linked / "more").unlink()
    next(cache.glob("weights/*")).write_bytes(b"other weights")
    assert "changed" in validation.verify(linked).problems[0]
