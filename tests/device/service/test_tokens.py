import stat

import pytest

from device.errors import InputError
from device.service.tokens import Caller, Tokens

A, B = "a" * 16, "b" * 16


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.delenv("GREYZONE_TOKEN", raising=False)
    return tmp_path / "tokens"


def test_a_private_token_is_made_once(file):
    Tokens(file)
    _, token = file.read_text().split()
    assert len(token) >= 32
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert (Tokens(file).caller(token), Tokens(file).caller("")) == (Caller("default"), None)


def test_each_client_has_its_own_token(file):
    file.write_bytes(f"\ufeff# clients\r\nlims {A}\r\n\r\n  pacs\t{B} read \r\n".encode())
    assert [Tokens(file).caller(token) for token in (A, B, A[1:])] == [Caller("lims"), Caller("pacs", "read"), None]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "holds no token"),
        (f"lims short\n{A}", "(?s)line 1.*line 2"),
        (f"lims {A}\npacs {A}", "line 2.*twice"),
        (f"lims {A} write", "submit or read"),
        (f"lims {A} read\npacs {A} submit", "twice"),
    ],
)
def test_a_weak_or_ambiguous_token_is_refused_and_not_shown(file, text, words):
    file.write_text(text)
    with pytest.raises(InputError, match=words) as refusal:
        Tokens(file)
    assert A not in str(refusal.value)


@pytest.mark.parametrize("token", ["", "short"])
def test_the_environment_cannot_turn_the_token_off(file, monkeypatch, token):
    monkeypatch.setenv("GREYZONE_TOKEN", token)
    with pytest.raises(InputError, match="at least 16"):
        Tokens(file)
