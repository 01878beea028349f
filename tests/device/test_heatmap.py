from unittest import mock

import numpy as np
import pytest
from PIL import ImageDraw

import device
from device.decision import Call
from device.heatmap import Backdrop, heatmap, paint
from device.types import BiomarkerResult, SlideResult, TileScores
from tests.device.bundles import tiny_bundle
from tests.device.slides import write_slide


def picture(name="ER", call=Call.NO_RESULT, score=None, mpp=None, scale=1):
    tiles = TileScores(np.zeros((1, 2), int), 8, {name: np.array([0.5])})
    called = {name: BiomarkerResult(call=call, score=score)}
    result = SlideResult(slide="a", status="scored", biomarkers=called, bundle_digest="", tile_scores=tiles, mpp=mpp)
    return paint(Backdrop(np.full((8, 8), 200, np.uint8), scale), result, name)


@pytest.fixture
def written():
    with mock.patch.object(ImageDraw.ImageDraw, "text", autospec=True) as text:
        yield lambda: [call.args[2] for call in text.call_args_list]


def test_accents_and_greek_are_drawn_as_themselves_and_not_as_one_box():
    assert len({picture(f"ER{letter}").tobytes() for letter in "\u03b1\u03b2éô"}) == 4


def test_a_heatmap_says_what_it_is_and_of_which_slide_and_device(tmp_path, written):
    slide, loaded = write_slide(tmp_path / "a.svs"), device.load(tiny_bundle(tmp_path / "b", version="2.7").folder)
    result = loaded.predict(slide)
    heatmap(slide, result, "ER")
    for fact in ("Predicted from H&E", "tiny 2.7", loaded.digest[:12], result.slide_hash, "Synthetic"):
        assert fact in " ".join(written())


@pytest.mark.parametrize(("call", "shown"), [(Call.POSITIVE, True), (Call.NEGATIVE, True), (Call.INDETERMINATE, False)])
def test_only_a_definite_call_shows_its_score(written, call, shown):
    picture(call=call, score=0.432)
    assert ("0.432" in " ".join(written())) == shown


@pytest.mark.parametrize(
    ("mpp", "scale", "label", "pixels"), [(0.5, 1, "50 µm", 100), (0.25, 1 / 64, "2 mm", 125), (0.5, 0.2, "200 µm", 80)]
)
def test_the_scale_bar_is_as_long_as_it_says(written, mpp, scale, label, pixels):
    black = (np.asarray(picture(mpp=mpp, scale=scale)) == 0).all(axis=2)
    assert (black.sum(axis=1).max(), label in written()) == (pixels, True)
