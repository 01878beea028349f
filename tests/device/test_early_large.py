"""Early calls on slides so large that only a sample of their tiles is checked."""

import cv2
import numpy as np
import pytest
from scipy.stats import binomtest

import device
from device import FAST, Options, Reason, SlideResult
from device.bundle import Weights
from device.calls import replay_early
from device.decision import Thresholds
from device.early import EarlyCalls
from device.scorer import TumourModel
from device.settings import Preprocessing, Quality, Tiles
from device.slide.quality import Verdict
from tests.device.bundles import SIZE, tiny_bundle, tiny_network
from tests.device.fitness import checked_early, is_refused, verdicts_of
from tests.device.slides import GLASS, damage, tissue, write_slide

SIDE = 48


def mosaic(path, blurred=0.1, glass=0.1):
    """Tiles of many kinds at random. Most have so many nuclei as to be positive."""
    sharp = [tissue(SIZE, SIZE, seed, nuclei) for seed, nuclei in enumerate([0.1, *np.linspace(0.4, 0.5, 9)])]
    kinds = np.stack([*sharp, cv2.GaussianBlur(sharp[5], (0, 0), 3), np.full_like(sharp[0], GLASS)])
    shares = [*[(1 - blurred - glass) / len(sharp)] * len(sharp), blurred, glass]
    layout = np.random.default_rng(0).choice(len(kinds), (SIDE, SIDE), p=shares)
    pixels = kinds[layout].swapaxes(1, 2).reshape(SIDE * SIZE, SIDE * SIZE, 3)
    return write_slide(path, pixels, tile=SIZE, compressionargs={"level": 1})


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    return mosaic(tmp_path_factory.mktemp("large") / "clear.svs")


@pytest.fixture(scope="module")
def early(tmp_path_factory):
    return device.load(tiny_bundle(tmp_path_factory.mktemp("early"), ("ER", "PR"), early_calls=EarlyCalls()).folder)


@pytest.fixture(scope="module")
def full(early, slide):
    return early.predict(slide)


def assert_same_calls(one, other):
    for name, called in one.biomarkers.items():
        same = other.biomarkers[name]
        assert (called.call, called.tiles) == (same.call, same.tiles)
        assert [called.score, *called.interval] == pytest.approx([same.score, *same.interval], abs=1e-5)


def test_most_tiles_are_not_read_and_a_study_replays_the_same_call(early, slide, full, tmp_path):
    live, other = early.predict(slide, FAST), early.predict(slide, Options(early=True, batch=5, workers=1))
    assert live.unchecked > SIDE**2 * 0.8 and full.unchecked == 0
    assert live.unchecked + sum(dict(live.quality).values()) == SIDE**2
    assert (live.quality, live.quality.usable) == (other.quality, len(live.tile_scores.xy))
    full.save(tmp_path / "cached")
    assert_same_calls(live, other)
    assert_same_calls(live, replay_early(SlideResult.read(tmp_path / "cached"), early.bundle))
    by_place = dict(zip(map(tuple, full.tile_scores.xy), full.tile_scores.scores["ER"], strict=True))
    used = ~np.isnan(scores := live.tile_scores.scores["ER"])
    assert scores[used] == pytest.approx([by_place[x, y] for x, y in live.tile_scores.xy[used]], abs=1e-5)
    for name, called in live.biomarkers.items():
        assert called.call == full.biomarkers[name].call
        assert called.interval[0] < full.biomarkers[name].score < called.interval[1]


def test_a_close_call_goes_on_past_the_sample(early, slide, full, tmp_path):
    edges = {"ER": Thresholds(positive=full.biomarkers["ER"].score - 0.02)}
    close = device.load(early.bundle.derive(tmp_path / "close", thresholds=edges).folder)
    live = close.predict(slide, FAST)
    assert (live.unchecked, live.quality, live.biomarkers["ER"].call) == (0, full.quality, "positive")
    assert 256 < live.tiles < full.tiles
    assert_same_calls(live, replay_early(full, close.bundle))


def test_the_tumour_model_sees_only_the_tiles_that_are_read(slide, tmp_path):
    weights = Weights()
    tumour = TumourModel(networks=[tiny_network(weights, 3)], tiles=Tiles(size=SIZE, mpp=0.5))
    masked = device.load(tiny_bundle(tmp_path, weights=weights, tumour=tumour, early_calls=EarlyCalls()).folder)
    totals = []
    live, every = masked.predict(slide, FAST, progress=lambda _, total: totals.append(total)), masked.predict(slide)
    assert live.quality.not_tumour > 0 and max(totals) <= 256
    assert_same_calls(live, replay_early(every, masked.bundle))


@pytest.mark.parametrize(("blurred", "damaged", "reason"), [(0.5, 0, Reason.OUT_OF_FOCUS), (0, 130, Reason.CORRUPT)])
def test_a_slide_just_past_a_limit_is_refused_with_the_counts_of_all_tiles(early, tmp_path, blurred, damaged, reason):
    slide = damage(mosaic(tmp_path / "a.svs", blurred), range(damaged))
    live, every = early.predict(slide, FAST), early.predict(slide)
    assert (live.reason, live.message, live.quality) == (reason, every.message, every.quality)


def test_a_limit_of_none_at_all_is_never_settled_by_a_sample():
    settings = Preprocessing(quality=Quality(max_corrupt=0))
    assert checked_early(verdicts_of(USABLE=50_000), settings, EarlyCalls()) == 50_000


@pytest.mark.parametrize(
    "counts",
    [
        {"CORRUPT": 201, "USABLE": 3000, "PEN": 799, "BACKGROUND": 6000},
        {"BLURRED": 3001, "USABLE": 1000, "NOT_TUMOUR": 2000, "PEN": 2000},
        {"USABLE": 9, "NOT_TUMOUR": 5000},
    ],
)
def test_the_risk_holds_one_tile_past_a_limit(counts):
    slide, rng, orders = verdicts_of(**counts), np.random.default_rng(0), 400
    assert is_refused(slide, Preprocessing())
    used = [checked_early(rng.permutation(slide), Preprocessing(), EarlyCalls(risk=0.05)) for _ in range(orders)]
    assert binomtest(sum(tiles < len(slide) for tiles in used), orders).proportion_ci().high < 0.05
    slide[np.isin(slide, [Verdict.CORRUPT, Verdict.BLURRED, Verdict.NOT_TUMOUR])] = Verdict.USABLE
    assert checked_early(rng.permutation(slide), Preprocessing(), EarlyCalls(risk=0.05)) <= 512
