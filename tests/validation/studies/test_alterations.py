import io
import pickle

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from validation.studies.robustness.alterations import alter_for
from validation.studies.robustness.protocol import Condition

TILE = ndimage.zoom(np.random.default_rng(0).integers(60, 220, (16, 16, 3), dtype=np.uint8), (4, 4, 1), order=1)


def altered(alteration, level, tile=TILE):
    alter = pickle.loads(pickle.dumps(alter_for(Condition(alteration, level))))  # as a cluster gets it
    found = alter(tile)
    assert (found.shape, found.dtype) == (tile.shape, np.uint8)
    return found.astype(float)


@pytest.mark.parametrize("alteration", ["stain_shift", "brightness", "resolution_error"])
def test_level_zero_changes_nothing(alteration):
    assert (altered(alteration, 0) == TILE).all()


def test_a_stain_shift_trades_eosin_for_haematoxylin_and_leaves_glass_alone():
    def stained(haematoxylin, eosin):
        density = haematoxylin * np.array([0.65, 0.70, 0.29]) + eosin * np.array([0.07, 0.99, 0.11])
        return (255 * np.exp(-density)).round().astype(np.uint8).reshape(1, 1, 3)

    assert altered("stain_shift", 0.3, stained(1, 0.5)) == pytest.approx(stained(1.3, 0.35), abs=1)
    assert (altered("stain_shift", 0.3, stained(0, 0)) == 255).all()


def test_brightness_saturates_and_does_not_wrap():
    assert altered("brightness", 0.5, np.array([[[0, 100, 200]]], np.uint8)).tolist() == [[[0, 150, 255]]]


def test_blur_is_a_gaussian_in_pixels():
    assert altered("blur", 2) == pytest.approx(ndimage.gaussian_filter(1.0 * TILE, (2, 2, 0), mode="mirror"), abs=1.5)


def test_jpeg_is_that_of_any_encoder():
    Image.fromarray(TILE).save(file := io.BytesIO(), "JPEG", quality=20)
    expected = np.asarray(Image.open(file))
    assert np.abs(altered("jpeg", 20) - expected).mean() < np.abs(1.0 * TILE - expected).mean() / 5
