"""The service with a head, and with a bundle that does not give its examples' scores."""

import numpy as np
import pytest
from safetensors.numpy import save

from device.bundle import Weights
from device.examples import OwnerExample
from device.service.settings import Settings
from device.service.worker import CannotStartError, Worker
from tests.device.bundles import SIZE, tiny_bundle
from tests.device.forms import HEAD, WIDTH, wrap, write_features
from tests.device.service.harness import result
from tests.device.slides import tissue, write_slide


def test_a_failed_self_test_keeps_the_service_from_starting(tmp_path):
    weights = Weights()
    negative = weights.add_file(save({"values": tissue(SIZE, SIZE, nuclei=0.05)[None]}))
    example = OwnerExample(kind="tile", weights=negative, scores={"ER": 0.9})
    bundle = tiny_bundle(tmp_path / "bundle", weights=weights, examples=[example])
    with pytest.raises(CannotStartError, match=r"(?s)fails its self-test.*should score 0.9"):
        Worker(Settings(bundle=bundle.folder, state=tmp_path), bundle.digest).start()


def test_a_head_is_served_on_slides_and_never_on_features(start, tmp_path):
    (slides := tmp_path / "slides").mkdir()
    write_slide(slides / "slide.svs")
    write_features(slides / "slide.h5", np.ones((9, WIDTH), np.float32))
    with start(bundle=wrap(tmp_path, HEAD).bundle.folder, slides=slides) as http:
        jobs = [http.post("/v1/jobs", json={"path": name}).headers["location"] for name in ("slide.svs", "slide.h5")]
        scored, refused = (result(http, job) for job in jobs)
        assert scored["status"] == "scored" and "not files of features" in refused["message"]
        assert http.get(f"{jobs[0]}/heatmap").headers["content-type"] == "image/png"
