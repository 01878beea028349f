"""The command starts wherever CI runs it, and its advice on installing can be followed."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.validation.gate import write_gate
from tests.validation.study import greyzone

ROOT = Path(__file__).parents[3]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
NO_ACCOUNT = "import pwd; pwd.getpwuid = {}.__getitem__"


def test_a_user_with_no_home_folder(tmp_path):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("HOME", "XDG_"))}
    command = ["run", write_gate(tmp_path), "--out", tmp_path / "record"]
    assert greyzone(*command, before=NO_ACCOUNT, env=environment, cwd=ROOT).returncode == 0
    del environment["GREYZONE_LEDGER"]
    done = greyzone("check", tmp_path / "protocol.yaml", before=NO_ACCOUNT, env=environment, cwd=ROOT)
    assert (done.returncode, done.stderr.startswith("This user has no home folder. Set GREYZONE_LEDGER")) == (2, True)


def start(folder, *arguments):
    """As the installed script does, in a repository that is first on the path."""
    module, function = PROJECT["scripts"]["greyzone"].split(":")
    command = [sys.executable, "-c", f"from {module} import {function}; {function}()", *arguments]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)])}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("theirs", ["validation/__init__.py", "device.py"])
def test_a_repository_with_a_package_of_our_name(tmp_path, theirs):
    (tmp_path / theirs).parent.mkdir(exist_ok=True)
    (tmp_path / theirs).write_text("raise SystemExit(1)")
    done = start(tmp_path, "run", write_gate(tmp_path), "--no-report")
    assert (done.returncode, "PASS" in done.stdout) == (0, True)


def test_a_broken_installation_is_no_verdict(tmp_path):
    (tmp_path / "typer.py").write_text("raise ImportError")
    done = start(tmp_path, "--version")
    assert (done.returncode, "there is no verdict" in done.stderr) == (2, True)


def test_no_advice_installs_our_name_from_an_index():
    files = [
        ROOT / "README.md",
        *ROOT.glob("docs/*.md"),
        *ROOT.glob("device/**/*.py"),
        *ROOT.glob("validation/**/*.py"),
    ]
    assert [file for file in files if re.search(r"""pip install ['"]?greyzone""", file.read_text())] == []
