import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import device
from device.bundle import Weights, open_bundle
from device.errors import InputError
from device.manifest import Biomarker
from device.scorer import BiomarkerModel
from device.settings import Preprocessing, Tiles
from device.slide.files import slide_hash
from device.tiles import fit_stain, iter_tiles
from tests.device.bundles import tiny_bundle, tiny_network
from validation.develop import tile_cache
from validation.develop.fine_tuning import fine_tune
from validation.develop.synthetic import Design, Site, generate
from validation.develop.tile_cache import ListedSlide, Tiler
from validation.protocol.training import FineTuning, Optimiser

SETTINGS = Preprocessing(tiles=Tiles(size=64, mpp=1, minimum=4))
NO_CHANGE = FineTuning(epochs=1, steps_per_epoch=1, batch_size=2, freeze="all", optimiser={"learning_rate": 1e-12})


def rows_of(folder, cases, unusable=0):
    clear = {"separation": {"ER": 8, "PR": 0, "HER2": 0}, "prevalence": {"ER": 0.5, "PR": 0, "HER2": 0}}
    design = Design(sites=[Site(name="N", cases=cases)], side=256, unusable=unusable, second_slides=0, **clear)
    cohort = generate(folder, design)
    rows = pd.read_csv(cohort.slides).merge(pd.read_csv(cohort.cases))
    return rows.assign(biomarker="ER", mpp=None, positive=rows.ER == "positive", path=[folder / p for p in rows.path])


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return rows_of(tmp_path_factory.mktemp("site"), 24)


def scores(bundle, rows):
    loaded = device.load(bundle)
    return [loaded.predict(path).biomarkers["ER"].score for path in rows.path]


def parent_with(folder, outputs, slopes):
    weights = Weights()
    model = BiomarkerModel(networks=[tiny_network(weights, slopes=slopes)], outputs=outputs)
    return tiny_bundle(folder, {"ER": Biomarker(model=model)}, weights=weights, preprocessing=SETTINGS).folder


def test_a_model_that_runs_the_wrong_way_at_a_new_site_is_turned_round(rows, tmp_path):
    parent = tiny_bundle(tmp_path / "parent", ("ER", "PR"), preprocessing=SETTINGS)
    seen, unseen = rows[:12], rows[12:]
    settings = FineTuning(epochs=2, steps_per_epoch=25, batch_size=8, optimiser=Optimiser(learning_rate=1e-2))
    curves = fine_tune(parent.folder, seen, settings, 0, tmp_path / "child")
    assert roc_auc_score(unseen.positive, scores(parent.folder, unseen)) < 0.5
    assert roc_auc_score(unseen.positive, scores(tmp_path / "child", unseen)) > 0.9
    assert curves.epoch.tolist() == [1, 2]

    child = open_bundle(tmp_path / "child")
    assert child.manifest.parent == parent.digest
    assert child.manifest.biomarkers["PR"] == parent.manifest.biomarkers["PR"]
    use = child.manifest.uses("ER", cases=rows.case_id, sites=["N", "M"], slides=map(slide_hash, rows.path))[0]
    assert (use.cases, use.sites, len(use.slides)) == (tuple(seen.case_id), ("N",), 12)

    fine_tune(parent.folder, seen[::-1], settings, 0, tmp_path / "again")
    assert open_bundle(tmp_path / "again").digest == child.digest


@pytest.mark.parametrize(("outputs", "slopes"), [(["positive"], (0.1,)), (["positive", "negative"], (0.1, 0))])
def test_training_starts_from_the_parents_scores_whatever_its_outputs(outputs, slopes, rows, tmp_path):
    parent = parent_with(tmp_path / "parent", outputs, slopes)
    fine_tune(parent, rows[:12], NO_CHANGE, 0, tmp_path / "child")
    assert scores(tmp_path / "child", rows[:2]) == pytest.approx(scores(parent, rows[:2]), abs=1e-5)


def test_a_patch_model_is_not_fine_tuned_on_slide_labels(rows, tmp_path):
    parent = parent_with(tmp_path / "parent", ["negative", "positive", "other"], (0, 1, 0))
    with pytest.raises(InputError, match="by the mean of its tiles"):
        fine_tune(parent, rows, NO_CHANGE, 0, tmp_path / "child")


def test_cached_tiles_are_the_devices_own_and_are_cut_once(rows, monkeypatch):
    slide = ListedSlide(rows.path[0])
    settings = SETTINGS.model_copy(update={"stain": fit_stain(rows.path[1], SETTINGS)})
    expected = np.concatenate([batch.pixels for batch in iter_tiles(slide.path, settings, limit=5)])
    plain = Tiler(SETTINGS, 5).cut([slide])[slide].tiles[np.arange(5)]
    Tiler(settings, 5).cut([slide])
    monkeypatch.setattr(tile_cache, "iter_tiles", None)
    assert np.array_equal(Tiler(settings, 5).cut([slide])[slide].tiles[np.arange(5)], expected)
    assert not np.array_equal(plain, expected)


def test_unusable_slides_give_their_reason_and_no_tiles(tmp_path):
    faulty = rows_of(tmp_path / "faulty", 8, unusable=1)
    tiled = Tiler(SETTINGS, 5).cut(ListedSlide(path) for path in faulty.path)
    reasons = {fault: tiled[ListedSlide(path)].reason for fault, path in zip(faulty.fault, faulty.path, strict=True)}
    assert (reasons["blank"], reasons["out of focus"]) == ("blank", "out_of_focus")
    assert reasons["cut short"] and all(slide.tiles is None for slide in tiled.values())


def test_tiles_are_not_cached_under_the_hash_of_a_slide_that_was_replaced(rows, tmp_path, monkeypatch):
    slide = ListedSlide(shutil.copy(rows.path[0], tmp_path / "a.svs"))
    with monkeypatch.context() as patched:
        patched.setattr(tile_cache, "iter_tiles", lambda to, *how: iter_tiles(shutil.copy(rows.path[1], to), *how))
        with pytest.raises(InputError, match="changed while the study ran"):
            Tiler(SETTINGS, 7).cut([slide])
    original = ListedSlide(rows.path[0])
    expected = np.concatenate([batch.pixels for batch in iter_tiles(original.path, SETTINGS, limit=7)])
    assert np.array_equal(Tiler(SETTINGS, 7).cut([original])[original].tiles[np.arange(7)], expected)
