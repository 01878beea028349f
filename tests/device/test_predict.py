import hashlib
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
import openslide
import pytest
import timm
import torch

import device
from device import Options, Reason, SlideResult
from device.bundle import Weights
from device.calls import decide
from device.decision import Thresholds
from device.errors import InputError
from device.manifest import Biomarker
from device.scorer import BiomarkerModel, Histogram, Network, TumourModel
from device.settings import Quality, Tiles
from device.tiles import fit_stain, logits
from device.types import TileCounts
from tests.device.bundles import SETTINGS, TINY, tiny_bundle, tiny_network, tiny_state
from tests.device.slides import GLASS, HAEMATOXYLIN, on_glass, tissue, write_slide

THRESHOLDS = Thresholds(negative=0.3, positive=0.7)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("predict")


@pytest.fixture(scope="module")
def slide(folder):
    """Tissue that is negative on the left and positive on the right."""
    halves = [tissue(256, 256, seed, share) for seed, share in enumerate((0.05, 0.45))]
    return write_slide(folder / "halves.svs", on_glass(np.hstack(halves), 256), compression="jpeg", tile=240, levels=2)


@pytest.fixture(scope="module")
def plain(folder):
    return device.load(tiny_bundle(folder / "plain", ("ER", "PR")).folder)


@pytest.fixture(scope="module")
def stained(folder, slide):
    settings = SETTINGS.model_copy(update={"stain": fit_stain(slide, SETTINGS)})
    return device.load(tiny_bundle(folder / "stained", ("ER", "PR"), preprocessing=settings).folder)


def test_tile_scores_equal_plain_timm_on_openslide_regions(plain, slide):
    result = plain.predict(slide)
    network = timm.create_model(TINY.backbone, num_classes=2).eval()
    network.load_state_dict(tiny_state())
    opened = openslide.OpenSlide(slide)
    regions = np.stack([opened.read_region(xy, 0, (64, 64)).convert("RGB") for xy in result.tile_scores.xy.tolist()])
    inputs = torch.tensor((regions / 255 - TINY.mean) / TINY.std, dtype=torch.float32).permute(0, 3, 1, 2)
    expected = network(inputs).softmax(1)[:, 1].detach().numpy()
    np.testing.assert_allclose(result.tile_scores.scores["ER"], expected, atol=1e-5)
    assert result.biomarkers["ER"].score == pytest.approx(expected.mean(), abs=1e-5)
    assert result.quality == TileCounts(background=160, usable=32)
    assert (result.slide_hash, result.bundle_digest) == (hashlib.sha256(slide.read_bytes()).hexdigest(), plain.digest)
    np.testing.assert_array_equal(plain.tile_picture(slide, *result.tile_scores.xy[5]), regions[5])


@pytest.mark.parametrize(("nuclei", "call"), [(0.05, "negative"), (0.25, "indeterminate"), (0.45, "positive")])
def test_calls_follow_the_thresholds(plain, tmp_path, nuclei, call):
    assert plain.predict(write_slide(tmp_path / "a.svs", tissue(nuclei=nuclei))).biomarkers["ER"].call == call


def test_batches_workers_and_other_slides_change_no_score(stained, slide, tmp_path):
    other = write_slide(tmp_path / "other.svs", tissue(seed=9))
    expected = stained.predict(slide, Options(batch=1, workers=1)).tile_scores
    jobs = [
        (path, Options(batch=batch, workers=workers))
        for batch, workers in [(3, 4), (500, 2)]
        for path in (other, slide)
    ]
    with ThreadPoolExecutor(4) as pool:
        for result in list(pool.map(lambda job: stained.predict(*job), jobs))[1::2]:
            np.testing.assert_array_equal(result.tile_scores.xy, expected.xy)
            np.testing.assert_allclose(result.tile_scores.scores["PR"], expected.scores["PR"], atol=1e-5)


@pytest.mark.parametrize(("mpp", "levels"), [(0.25, 1), (0.125, 2), (0.33, 1)])
def test_the_same_tissue_scores_alike_at_a_finer_resolution(stained, tmp_path, mpp, levels):
    pixels, scale = tissue(264, 264, nuclei=0.25), 0.5 / mpp
    finer = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_LANCZOS4)
    coarser = cv2.resize(finer, (264, 264), interpolation=cv2.INTER_AREA)
    expected = stained.predict(write_slide(tmp_path / "coarse.svs", coarser))
    result = stained.predict(write_slide(tmp_path / "fine.svs", finer, mpp, levels=levels))
    assert result.biomarkers["ER"].score == pytest.approx(expected.biomarkers["ER"].score, abs=0.02)
    np.testing.assert_allclose(result.tile_scores.xy, expected.tile_scores.xy * scale, atol=1)


def test_normalisation_undoes_a_weak_stain_and_a_dim_lamp(plain, stained, tmp_path):
    pixels = tissue(nuclei=0.3)
    faded = (0.85 * GLASS * (pixels / GLASS) ** 0.6).astype(np.uint8)
    slides = write_slide(tmp_path / "a.svs", pixels), write_slide(tmp_path / "b.svs", faded)

    def gap(loaded):
        return abs(np.diff([loaded.predict(slide).biomarkers["ER"].score for slide in slides])[0])

    assert gap(stained) < 0.02 < 0.1 < gap(plain)


def test_a_stated_resolution_wins_and_is_recorded(plain, tmp_path):
    result = plain.predict(write_slide(tmp_path / "a.svs", mpp=264.58), mpp=0.25)
    assert (result.tiles, result.mpp, result.stated_mpp) == (4, 0.25, 0.25)
    with pytest.raises(InputError, match="positive number"):
        plain.predict(tmp_path / "a.svs", mpp=float("nan"))


def test_only_the_chosen_biomarkers_are_scored(stained, slide):
    alone = stained.predict(slide, Options(biomarkers=("PR",)))
    assert alone.biomarkers == {"PR": stained.predict(slide).biomarkers["PR"]}
    with pytest.raises(InputError, match="It has ER, PR"):
        stained.predict(slide, Options(biomarkers=("HER2",)))


def test_alter_comes_before_the_checks_and_the_stain_estimate(stained, tmp_path):
    pixels, darker = tissue(), partial(cv2.convertScaleAbs, alpha=0.8)
    original, written = write_slide(tmp_path / "a.svs", pixels), write_slide(tmp_path / "b.svs", darker(pixels))
    assert stained.predict(original, Options(alter=darker)).biomarkers == stained.predict(written).biomarkers
    blur = partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=4)
    assert stained.predict(original, Options(alter=blur)).reason == Reason.OUT_OF_FOCUS


@pytest.mark.parametrize("tiles", [Tiles(size=64), Tiles(size=128), Tiles(size=256)])
@pytest.mark.parametrize(
    ("outputs", "slopes"), [(("other", "tumour"), (0, 1)), (("positive", "other", "negative"), (1, 0, 1))]
)
def test_a_tumour_model_on_its_own_grid_keeps_the_right_half(plain, slide, tmp_path, tiles, outputs, slopes):
    weights = Weights()
    tumour = TumourModel(networks=[tiny_network(weights, 0, slopes)], outputs=outputs, tiles=tiles)
    result = device.predict_slide(tiny_bundle(tmp_path / "bundle", weights=weights, tumour=tumour).folder, slide)
    everything = plain.predict(slide).tile_scores
    right = everything.xy[:, 0] >= 512
    np.testing.assert_array_equal(result.tile_scores.xy, everything.xy[right])
    assert result.biomarkers["ER"].score == pytest.approx(everything.scores["ER"][right].mean(), abs=1e-6)
    assert result.quality == TileCounts(background=160, not_tumour=16, usable=16)


def test_a_three_class_model_aggregates_its_own_invasive_tiles(slide, tmp_path):
    weights, histogram = Weights(), Histogram(coefficients=(-2, 3), intercept=0)
    scorer = {"networks": [tiny_network(weights, 0, (0, 1, -1))], "outputs": ("negative", "positive", "other")}
    biomarkers = {"ER": Biomarker(model=BiomarkerModel(**scorer, aggregator=histogram), thresholds=THRESHOLDS)}
    tumour = TumourModel(**scorer, tiles=SETTINGS.tiles)
    bundle = tiny_bundle(tmp_path / "bundle", biomarkers, weights=weights, tumour=tumour).folder
    result = device.predict_slide(bundle, slide)
    np.testing.assert_array_equal(np.isnan(result.tile_scores.scores["ER"]), result.tile_scores.xy[:, 0] < 512)
    assert (result.tiles, result.biomarkers["ER"].score) == (16, pytest.approx(1 / (1 + np.exp(-3))))
    benign = write_slide(tmp_path / "benign.svs", tissue(nuclei=0.03))
    assert device.predict_slide(bundle, benign).reason == Reason.TOO_LITTLE_TUMOUR


def test_a_network_that_gives_nan_gives_no_result(slide, tmp_path):
    weights = Weights()
    broken = weights.add({**tiny_state(), "fc.bias": torch.tensor([0, torch.nan])})
    model = BiomarkerModel(networks=[Network(backbone=TINY.backbone, weights=broken)])
    bundle = tiny_bundle(tmp_path / "bundle", {"ER": Biomarker(model=model)}, weights=weights)
    assert device.predict_slide(bundle.folder, slide).reason == Reason.INVALID_SCORE


def test_published_tiles_are_the_ones_that_are_scored(stained, slide):
    batches, expected = list(stained.tiles(slide)), stained.predict(slide).tile_scores
    xy, pixels = (np.concatenate([getattr(batch, field) for batch in batches]) for field in ("xy", "pixels"))
    model = stained.manifest.biomarkers["ER"].model
    scores = model.tile_scores(logits(model, stained.bundle.weights_of(model))(pixels))
    np.testing.assert_allclose(scores[np.lexsort(xy.T)], expected.scores["ER"], atol=1e-5)
    few, more = (np.concatenate([batch.xy for batch in stained.tiles(slide, limit=limit)]) for limit in (5, 20))
    assert (len(more), few.tolist()) == (20, more[:5].tolist())


def test_cached_scores_give_what_another_bundle_would(plain, slide, tmp_path):
    child = device.load(plain.bundle.derive(tmp_path / "child", thresholds={"ER": Thresholds(positive=0.1)}).folder)
    plain.predict(slide).save(tmp_path / "cached")
    recalled, fresh = decide(SlideResult.read(tmp_path / "cached"), child.bundle), child.predict(slide)
    assert child.fingerprint() == plain.fingerprint()
    assert recalled.model_dump(exclude={"seconds"}) == fresh.model_dump(exclude={"seconds"})
    assert recalled.biomarkers["ER"].call == "positive"
    np.testing.assert_array_equal(recalled.tile_scores.scores["PR"], fresh.tile_scores.scores["PR"])


def test_the_fingerprint_follows_all_that_changes_a_score(plain, stained, tmp_path):
    weights = Weights()
    changes = [
        {"preprocessing": SETTINGS.model_copy(update={"icc": "apply"})},
        {"preprocessing": SETTINGS.model_copy(update={"quality": Quality(min_focus=0.3)})},
        {"weights": weights, "tumour": TumourModel(networks=[tiny_network(weights)])},
        {"biomarkers": ("PR", "ER")},
    ]
    bundles = [
        tiny_bundle(tmp_path / str(n), **{"biomarkers": ("ER", "PR"), **change}) for n, change in enumerate(changes)
    ]
    prints = [loaded.fingerprint() for loaded in (plain, stained, *(device.load(bundle.folder) for bundle in bundles))]
    assert len({*prints, plain.fingerprint(Options(biomarkers=("ER",)))}) == 7
    renamed = device.load(tiny_bundle(tmp_path / "renamed", ("ER", "PR"), name="other").folder)
    assert renamed.fingerprint(Options(batch=3)) == plain.fingerprint()


def test_jobs_and_results_can_cross_to_a_worker(plain, slide):
    job = pickle.loads(pickle.dumps(partial(device.predict_slide, plain.bundle.folder, options=device.FAST)))
    assert pickle.loads(pickle.dumps(job(slide))).biomarkers == plain.predict(slide).biomarkers


def test_predicting_leaves_torch_as_it_was(slide, tmp_path):
    loaded = device.load(tiny_bundle(tmp_path / "bundle").folder)
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    loaded.predict(slide)
    assert (torch.get_num_threads(), torch.is_grad_enabled()) == (threads, True)
    assert torch.equal(torch.get_rng_state(), state)


def test_a_blurred_slide_is_not_refused_for_the_stain_of_its_one_sharp_tile(stained, tmp_path):
    pixels = cv2.GaussianBlur(tissue(256, 256), (0, 0), 6)
    pixels[:64, :64] = tissue(64, 64, stains=(HAEMATOXYLIN, HAEMATOXYLIN))
    assert stained.predict(write_slide(tmp_path / "a.svs", pixels)).reason == Reason.OUT_OF_FOCUS
