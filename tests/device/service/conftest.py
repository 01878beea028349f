from contextlib import nullcontext
from functools import partial

import pytest

from tests.device.bundles import tiny_bundle
from tests.device.service.archive import MockArchive
from tests.device.service.harness import DICOMWEB_PLUGIN, ORTHANC, ORTHANC_AUTHORIZATION, TOKEN, Server, orthanc
from tests.device.service.in_process import serving
from tests.device.slides import tissue, write_slide


@pytest.fixture(scope="session")
def served_bundle(tmp_path_factory):
    return tiny_bundle(tmp_path_factory.mktemp("served") / "bundle", ("ER", "HER2/neu")).folder


@pytest.fixture(scope="session")
def slides(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab") / "slides"
    folder.mkdir()
    for call, nuclei in [("negative", 0.05), ("indeterminate", 0.25), ("positive", 0.45)]:
        write_slide(folder / f"{call}.svs", tissue(nuclei=nuclei))
    write_slide(folder / "unscaled.svs", tissue(nuclei=0.45), mpp=None)
    write_slide(folder.parent / "outside.svs")
    return folder


@pytest.fixture(scope="session")
def dicomweb(tmp_path_factory):
    """None without Orthanc."""
    installed = ORTHANC.exists() and DICOMWEB_PLUGIN.exists()
    with orthanc(tmp_path_factory.mktemp("orthanc")) if installed else nullcontext() as url:
        yield url


@pytest.fixture(scope="session")
def server(served_bundle, slides, dicomweb, tmp_path_factory):
    options = ["--slides", slides, "--max-upload", 2 / 1024, *(["--dicomweb", dicomweb] if dicomweb else [])]
    credentials = {"GREYZONE_DICOMWEB_AUTHORIZATION": ORTHANC_AUTHORIZATION}
    with Server(served_bundle, tmp_path_factory.mktemp("service"), *options, **credentials) as running:
        yield running


@pytest.fixture
def start(served_bundle, slides, tmp_path, monkeypatch):
    monkeypatch.setenv("GREYZONE_TOKEN", TOKEN)
    return partial(serving, TOKEN, bundle=served_bundle, state=tmp_path / "state", slides=slides)


@pytest.fixture
def archive(tmp_path):
    with MockArchive(tmp_path / "series") as mock:
        yield mock
