"""The service inside the test's own process, where it starts at once and a test can break its parts."""

from contextlib import contextmanager
from unittest.mock import patch

from fastapi.testclient import TestClient

import device
from device.service import dispatcher
from device.service.api import create_app
from device.service.server import running
from device.service.settings import Settings
from device.service.worker import Bench


class InProcessWorker:
    def __init__(self, settings, _):
        self.bench = Bench(device.load(settings.bundle), device.FAST, settings, lambda *_: None)
        self.start = self.close = lambda: None

    def call(self, step, *arguments):
        return step(self.bench, *arguments)


@contextmanager
def serving(token, **settings):
    """A client of a service whose waits are a few milliseconds."""
    with (
        patch.object(dispatcher, "Worker", InProcessWorker),
        running(Settings(**{"retry_seconds": 0.005} | settings)) as service,
        TestClient(create_app(service), headers={"Authorization": f"Bearer {token}"}) as http,
    ):
        yield http
