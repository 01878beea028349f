import errno
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from device.errors import InputError
from device.files import hash_folder, new_beside, new_folder, safe_name, staged


@given(st.text(min_size=1), st.integers(1, 200))
def test_names_of_any_length_are_short_harmless_and_distinct(text, times):
    first, second = (safe_name(f"{text * times}{last}.jpg", 80) for last in "ab")
    assert first != second
    assert (len(first) <= 80, Path(first).name, Path(first).suffix, first[0] in ".-") == (True, first, ".jpg", False)


def write_pair(folder, fail=False):
    with new_beside(folder / "main") as draft:
        (draft / "main").write_text("main")
        (draft / "part").write_text("part")
        if fail:
            raise OSError(errno.ENOSPC, "No space left on device")


def test_files_that_belong_together_can_be_finished_and_overwrite_nothing(tmp_path):
    with pytest.raises(OSError, match="main"):
        write_pair(tmp_path, fail=True)
    assert not any(tmp_path.iterdir())
    (tmp_path / "part").write_text("the user's")
    with pytest.raises(InputError, match="part is in use"):
        write_pair(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["the user's"]
    (tmp_path / "part").write_text("part")
    write_pair(tmp_path)
    assert list(hash_folder(tmp_path)) == ["main", "part"]
    with pytest.raises(InputError, match="main is in use"):
        write_pair(tmp_path)


def test_an_error_names_the_output_and_not_its_hidden_draft(tmp_path):
    with pytest.raises(FileNotFoundError) as raised, new_folder(tmp_path / "out") as folder, staged(folder / "a") as a:
        a.read_bytes()
    assert raised.value.filename == str(tmp_path / "out")


def test_the_current_folder_is_not_replaced_under_the_user(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="current folder"), new_folder(Path()):
        pass
