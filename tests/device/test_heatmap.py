import numpy as np

from device.heatmap import Backdrop, paint
from device.types import BiomarkerResult, SlideResult, TileScores


def picture(name):
    tiles = TileScores(np.zeros((1, 2), int), 8, {name: np.array([0.5])})
    called = {name: BiomarkerResult()}
    result = SlideResult(slide="a.svs", status="scored", biomarkers=called, bundle_digest="", tile_scores=tiles)
    return paint(Backdrop(np.zeros((8, 8), np.uint8), 1), result, name)


def test_accents_and_greek_are_drawn_as_themselves_and_not_as_one_box():
    assert len({picture(f"ER{letter}").tobytes() for letter in "\u03b1\u03b2éô"}) == 4
