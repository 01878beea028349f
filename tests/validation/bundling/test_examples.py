"""The owner's own scores prove a bundle, and prove it again on each machine."""

import re

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms import Resize
from typer.testing import CliRunner

import device
from device.decision import Thresholds
from device.errors import InputError, SelfTestError
from tests.device.bundles import SIZE
from tests.device.forms import HEAD, TIMM, Attention, fed, tiny_classifier, tiny_encoder, wrap, write_features
from tests.device.slides import tissue, write_slide
from validation.bundling.describe import describe
from validation.cli import app

PIXELS = tissue(5 * SIZE, 5 * SIZE, nuclei=0.28)
TILES = PIXELS.reshape(5, SIZE, 5, SIZE, 3).swapaxes(1, 2).reshape(-1, SIZE, SIZE, 3)
HALVES = {"mean": [0.5] * 3, "std": [0.5] * 3}


def tile_examples(folder, inputs, output=1):
    for number, tile in enumerate(TILES[: len(inputs)]):
        Image.fromarray(tile).save(folder / f"{number}.png")
    scores = tiny_classifier()(inputs).softmax(1)[:, output].tolist()
    return [{"tile": f"{number}.png", "scores": {"ER": score}} for number, score in enumerate(scores)]


@pytest.mark.parametrize(
    ("declared", "inputs", "output", "advice"),
    [
        ({}, fed(TILES[:3], Resize(224)), 1, "resize: with `resize: {size: 224, method: bilinear}` the scores agree"),
        ({"resize": {"size": 56}}, fed(TILES[:3]), 1, "resize: with no `resize` the scores agree"),
        ({"bgr": True}, fed(TILES[:3]), 1, "channel order: with `bgr: false` the scores agree"),
        (HALVES, fed(TILES[:3]), 1, "scale: with `mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]` the"),
        ({}, fed(TILES[:3]), 0, "class order: with `outputs: [positive, negative]` the scores agree"),
        (HALVES | {"bgr": True}, fed(TILES[:3]), 0, "the channel order and scale and class order"),
        ({}, fed(TILES[3:6]), 1, "No usual change"),
    ],
    ids=["resize", "needless resize", "channels", "scale", "classes", "three at once", "other tiles"],
)
def test_a_mismatch_stops_creation_and_names_its_cause(tmp_path, declared, inputs, output, advice):
    with pytest.raises(InputError, match=rf"(?s)ER misses.*\d.png: ER scores.*{re.escape(advice)}"):
        wrap(tmp_path, TIMM | declared, examples=tile_examples(tmp_path, inputs, output))
    assert not (tmp_path / "bundle").exists()


@pytest.fixture
def proven(tmp_path):
    write_slide(tmp_path / "slide.svs", PIXELS)
    whole = {"slide": "slide.svs", "scores": {"ER": tiny_classifier()(fed(TILES)).softmax(1)[:, 1].mean().item()}}
    return wrap(tmp_path, TIMM, examples=[*tile_examples(tmp_path, fed(TILES[:2])), whole])


def test_the_examples_stay_as_a_self_test_that_catches_a_faulty_machine(proven, tmp_path, monkeypatch):
    for file in [*tmp_path.glob("*.png"), tmp_path / "slide.svs"]:
        file.unlink()
    assert [agreement.example for agreement in proven.self_test()] == [1, 2, 3]
    assert "3, within 0.001 of the owner's scores\n" in describe(proven.bundle) + "\n"
    doctor = ["doctor", "--bundle", str(proven.bundle.folder)]
    assert "passes its self-test" in CliRunner().invoke(app, doctor).stdout
    monkeypatch.setattr("device.models.runtime.resized", lambda tiles, _: tiles // 8 * 8)
    with pytest.raises(SelfTestError, match=r"(?s)fails its self-test.*Example 3"):
        device.load(proven.bundle.folder).self_test()
    failed = CliRunner().invoke(app, doctor)
    assert failed.exit_code == 1 and "fails its self-test" in failed.stdout


def test_a_child_keeps_the_examples_unless_its_model_is_new(proven, tmp_path):
    calibrated = proven.bundle.derive(tmp_path / "calibrated", thresholds={"ER": Thresholds(negative=0.1)})
    assert len(device.load(calibrated.folder).self_test()) == 3
    tuned = proven.bundle.derive(tmp_path / "tuned", models={"ER": proven.manifest.biomarkers["ER"].model})
    assert tuned.manifest.examples == () and not (tuned.folder / "examples").exists()


def test_a_head_is_proven_on_a_folder_of_tiles_and_on_features(tmp_path):
    (tmp_path / "bag").mkdir()
    tile_examples(tmp_path / "bag", fed(TILES))
    features = tiny_encoder()(fed(TILES))
    write_features(tmp_path / "slide.h5", features.numpy())
    scores = {"ER": Attention()(features)[0].softmax(0)[1].item()}
    examples = [{"tiles": "bag", "scores": scores}, {"slide": "slide.h5", "scores": scores}]
    assert len(wrap(tmp_path, HEAD, examples=examples).self_test()) == 2
    torch.save(Attention(seed=1).state_dict(), tmp_path / "clam.pt")
    with pytest.raises(InputError, match="ER misses 1 of its 1 examples"):
        wrap(tmp_path, HEAD, "other", examples=examples[1:])


@pytest.mark.parametrize(
    ("example", "message"),
    [
        ({"tile": "small.png"}, "small.png is 56 x 56 pixels, and the bundle's tiles are 64 x 64"),
        ({"tile": "absent.png"}, "absent.png does not exist"),
        ({"slide": "small.png", "mpp": 0.5}, "gives it no result"),
        ({"tile": "small.png", "scores": {"Er": 0.5}}, 'The nearest is "ER"'),
        ({"tile": "small.png", "tolerance": 0.5}, "tolerance: should be less than or equal to 0.02"),
        ({}, "give one of tile, tiles and slide"),
    ],
)
def test_an_example_that_proves_nothing_is_refused(tmp_path, example, message):
    Image.fromarray(TILES[0, :56, :56]).save(tmp_path / "small.png")
    with pytest.raises(InputError, match=message):
        wrap(tmp_path, TIMM, examples=[{"scores": {"ER": 0.5}} | example])


@pytest.mark.parametrize("tiles", [TILES / 255, TILES[0], TILES[:0], np.moveaxis(TILES, 3, 1)])
def test_an_array_that_is_not_tiles_is_refused(tmp_path, tiles):
    with pytest.raises(InputError, match=r"uint8 of shape \(n, 64, 64, 3\)"):
        wrap(tmp_path, TIMM).score_tiles(tiles)
