import shutil
from pathlib import Path

import pytest

from device import fingerprint


@pytest.mark.parametrize("module", ["quality.py", "marks.py", "jpeg.py"])
def test_a_changed_check_or_decoder_changes_the_hash_that_caches_are_kept_under(tmp_path, monkeypatch, module):
    copy = shutil.copytree(Path(fingerprint.__file__).parent, tmp_path / "device")
    monkeypatch.setattr(fingerprint, "__file__", str(copy / "fingerprint.py"))
    before = fingerprint.code_hash.__wrapped__()
    assert before == fingerprint.code_hash.__wrapped__()
    with (copy / "slide" / module).open("a") as file:
        file.write("LIMIT = 2\n")
    assert fingerprint.code_hash.__wrapped__() != before
