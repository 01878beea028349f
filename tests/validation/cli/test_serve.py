"""What stops `greyzone serve` before it loads a model. The running service is tested under tests/device/service."""

import socket
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from device.errors import InputError
from device.service import server
from validation.cli import app


def serve(*arguments):
    return CliRunner().invoke(app, ["serve", *map(str, arguments)], catch_exceptions=False)


def test_the_defaults_are_loopback_with_no_folder_and_no_archive(monkeypatch):
    calls = []
    monkeypatch.setattr(server, "serve", lambda *arguments: calls.append(arguments))
    serve("bundle")
    [(settings, host, *_)] = calls
    assert (host, settings.slides, settings.archive) == ("127.0.0.1", None, None)


def test_a_port_in_use_is_explained(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match=r"in use\. Try --port"):
        serve(tmp_path, "--port", taken.getsockname()[1])


def test_a_folder_that_is_no_bundle_leaves_no_state(tmp_path):
    with pytest.raises(InputError, match="is not a bundle"):
        serve(tmp_path / "absent", "--port", 0, "--state", tmp_path / "state")
    assert not (tmp_path / "state").exists()


def test_a_bad_certificate_is_explained(tmp_path):
    (tmp_path / "site.pem").write_text("not a certificate")
    with pytest.raises(InputError, match="must be PEM"):
        serve(tmp_path, "--certificate", tmp_path / "site.pem")


def test_help_waits_for_no_large_library():
    code = "import sys, validation.cli; print(*{'pydantic', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
