"""The real command, and a real Orthanc, as processes on loopback."""

import base64
import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

TOKEN = "a-token-for-tests-only"
AUTHORIZATION = {"Authorization": f"Bearer {TOKEN}"}
ORTHANC = Path("/usr/sbin/Orthanc")
ORTHANC_AUTHORIZATION = f"Basic {base64.b64encode(b'greyzone:secret').decode()}"
DICOMWEB_PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def audit(state, event):
    lines = map(json.loads, (state / "audit.jsonl").read_text().splitlines())
    return [line for line in lines if line["event"] == event]


def files_holding(folder, *texts):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [file for file in files if any(text.encode() in file.read_bytes() for text in texts)]


class Server:
    """`greyzone serve`, which keeps its port and state when it is started again."""

    def __init__(self, bundle, folder, *options, **environment):
        self.state, self.log, self.port = folder / "state", folder / "server.log", 0
        self._command = [Path(sys.executable).with_name("greyzone"), "serve", bundle, "--state", self.state, *options]
        self._environment = os.environ | {"GREYZONE_TOKEN": TOKEN} | environment
        self.log.touch()

    def __enter__(self):
        self.start()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = self.client()
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        self.process.wait(30)

    def client(self):
        return httpx.Client(base_url=self.url, headers=AUTHORIZATION, timeout=180, trust_env=False)

    def start(self):
        seen = len(self.log.read_text())
        with self.log.open("a") as log:
            command = [*map(str, self._command), "--port", str(self.port)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=self._environment)

        def announced():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"at https?://127\.0\.0\.1:(\d+)", self.log.read_text()[seen:])

        self.port = int(eventually(announced)[1])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def worker(self):
        """The process that decodes slides, if there is one just now."""
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                if "device.service.worker" in child.cmdline():
                    return child
        return None


def submit(http, key=None, **request):
    """The address of a new job."""
    response = http.post("/v1/jobs", headers={"Idempotency-Key": key} if key else {}, **request)
    assert response.status_code == 202, response.text
    return response.headers["Location"]


def result(http, job):
    return http.get(f"{job}/result", params={"wait": 120}).raise_for_status().json()


@contextmanager
def orthanc(folder):
    """Gives the DICOMweb address. It answers only this machine, and only with ORTHANC_AUTHORIZATION."""
    port = free_port()
    settings = {
        "StorageDirectory": str(folder),
        "IndexDirectory": str(folder),
        "HttpPort": port,
        "RemoteAccessAllowed": False,
        "DicomServerEnabled": False,
        "AuthenticationEnabled": True,
        "RegisteredUsers": {"greyzone": "secret"},
        "Plugins": [str(DICOMWEB_PLUGIN)],
        "DicomWeb": {"Enable": True, "Root": "/dicom-web/"},
    }
    (folder / "orthanc.json").write_text(json.dumps(settings))
    log = folder / "orthanc.log"
    with log.open("w") as output, subprocess.Popen([ORTHANC, folder / "orthanc.json"], stderr=output) as process:
        try:
            eventually(lambda: process.poll() is not None or "Orthanc has started" in log.read_text())
            assert process.poll() is None, log.read_text()
            yield f"http://127.0.0.1:{port}/dicom-web"
        finally:
            process.kill()
