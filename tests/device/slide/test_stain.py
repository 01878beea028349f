import numpy as np
import pytest
from torchstain.numpy.normalizers import NumpyMacenkoNormalizer

from device.settings import Stain, StainProfile
from device.slide import Refusal, open_slide
from device.slide.stain import estimate
from device.tiles import normalise
from tests.device.slides import EOSIN, HAEMATOXYLIN, tissue


@pytest.fixture(params=["synthetic", "real"])
def pixels(request):
    if request.param == "synthetic":
        return tissue()
    with open_slide(request.getfixturevalue("data") / "slides/CMU-1-Small-Region.svs") as slide:
        return slide.region(900, 1000, 512, 512)


def profile(matrix, strength):
    return StainProfile(haematoxylin=matrix[:, 0].tolist(), eosin=matrix[:, 1].tolist(), strength=strength.tolist())


def test_the_estimate_agrees_with_torchstain(pixels):
    peer, ours = NumpyMacenkoNormalizer(), estimate(pixels, white=240)
    peer.fit(pixels)
    np.testing.assert_allclose(np.transpose([ours.haematoxylin, ours.eosin]), peer.HERef, atol=1e-3)
    np.testing.assert_allclose(ours.strength, peer.maxCRef, rtol=1e-3)


def test_normalising_agrees_with_torchstain_given_the_same_matrix(pixels):
    peer, source = NumpyMacenkoNormalizer(), NumpyMacenkoNormalizer()
    source.fit(pixels)
    ours = normalise(pixels, profile(source.HERef, source.maxCRef), Stain(reference=profile(peer.HERef, peer.maxCRef)))
    difference = np.abs(ours.astype(int) - peer.normalize(pixels, stains=False)[0])
    assert difference.max() <= 1
    assert difference.mean() < 0.001


def test_pure_stains_are_recovered_whatever_the_lamp():
    amounts = np.random.default_rng(0).uniform(1, 2, (3, 5000, 1))
    density = amounts * np.array([HAEMATOXYLIN, EOSIN, np.zeros(3)])[:, None]
    for lamp in (250, 190):
        found = estimate(np.rint(lamp * np.exp(-density) - 1).astype(np.uint8))
        np.testing.assert_allclose([found.haematoxylin, found.eosin], [HAEMATOXYLIN, EOSIN], atol=0.02)


def test_one_stain_alone_cannot_be_normalised():
    with pytest.raises(Refusal, match="single colour"):
        estimate(tissue(stains=(HAEMATOXYLIN, HAEMATOXYLIN)))
