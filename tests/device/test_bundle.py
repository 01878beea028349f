import hashlib
import shutil
import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError

import device
from device.bundle import Weights, open_bundle
from device.decision import Thresholds
from device.early import EarlyCalls
from device.errors import InputError, IntegrityError
from device.manifest import Biomarker
from device.provenance import Development
from device.scorer import BiomarkerModel, Histogram, TumourModel
from tests.device.bundles import tiny_bundle, tiny_network


@pytest.fixture
def bundle(tmp_path):
    weights = Weights()
    network = tiny_network(weights)
    trained = BiomarkerModel(networks=[network], development=Development.of(cases=["A-1", "A-2"], sites=["Leeds"]))
    biomarkers = {
        "ER": Biomarker(
            model=trained,
            threshold_development=Development.of(cases=["B-1"], sites=[], slides=[]),
            rounding_error={"float16": 0.001},
        ),
        "HER2": Biomarker(model=BiomarkerModel(networks=[network]), negative_only=True),
    }
    tumour = TumourModel(networks=[tiny_network(weights, 1)], development=Development.of(slides=["ab" * 32]))
    return tiny_bundle(tmp_path / "bundle", biomarkers, weights=weights, tumour=tumour)


def test_the_digest_is_the_hash_of_the_manifest(bundle):
    assert bundle.digest == hashlib.sha256((bundle.folder / "manifest.json").read_bytes()).hexdigest()


def test_changing_any_byte_stops_it_loading(bundle):
    rng = np.random.default_rng(0)
    files = [path for path in bundle.folder.rglob("[!.]*") if path.is_file()]
    assert len(files) == 4
    for path in files:
        original = path.read_bytes()
        places = {0, len(original) - 1, *rng.integers(len(original), size=80)}
        flipped = [original[:at] + bytes([original[at] ^ 0x20]) + original[at + 1 :] for at in places]
        for changed in [*flipped, original + b"\n", original[:-1]]:
            path.write_bytes(changed)
            with pytest.raises(IntegrityError, match=path.name):
                device.load(bundle.folder)
        path.write_bytes(original)
    assert open_bundle(bundle.folder).digest == bundle.digest


def test_extra_missing_and_changed_files_are_all_listed(bundle):
    gone, changed = sorted((bundle.folder / "weights").iterdir())
    gone.unlink()
    changed.write_bytes(b"")
    (bundle.folder / "notes.txt").touch()
    with pytest.raises(IntegrityError) as caught:
        open_bundle(bundle.folder)
    assert caught.value.args[1:] == (
        "notes.txt: extra",
        f"weights/{gone.name}: missing",
        f"weights/{changed.name}: changed",
    )


def test_signatures_may_be_added_and_the_folder_moved(bundle, tmp_path):
    (bundle.folder / "signatures").mkdir()
    (bundle.folder / "signatures" / "approval.json").touch()
    assert open_bundle(shutil.move(bundle.folder, tmp_path / "moved")).digest == bundle.digest


def test_weights_changed_after_opening_are_refused(bundle):
    loaded = device.load(bundle.folder)
    for path in (bundle.folder / "weights").iterdir():
        path.write_bytes(path.read_bytes() + b" ")
    with pytest.raises(IntegrityError):
        loaded.prepare()


def test_a_folder_that_is_no_bundle_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="not a bundle"):
        open_bundle(tmp_path)


def test_uses_names_the_component_and_tells_undeclared_from_none(bundle):
    given = {"cases": [" a-1", "B-1", "C-1"], "sites": ["LEEDS", "York"], "slides": ["ab" * 32, "cd" * 32]}
    found = {
        use.component: (use.cases, use.sites, use.slides, use.undeclared) for use in bundle.manifest.uses("ER", **given)
    }
    assert found == {
        "network": ((" a-1",), ("LEEDS",), (), ("slides",)),
        "thresholds": (("B-1",), (), (), ()),
        "tumour model": ((), (), ("ab" * 32,), ("cases", "sites")),
    }
    assert not any(use.cases for use in bundle.manifest.uses("HER2", **given))
    assert "leeds" not in (bundle.folder / "manifest.json").read_text().lower()


def test_a_child_names_its_parent_inherits_its_data_and_is_reproducible(bundle, tmp_path):
    weights = Weights()
    changes = {
        "thresholds": {"ER": Thresholds(negative=0.2, positive=0.6)},
        "fitted_on": {"ER": Development.of(cases=["C-1"])},
        "models": {
            "ER": BiomarkerModel(networks=[tiny_network(weights, 2)], development=Development.of(cases=["D-1"]))
        },
        "weights": weights,
    }
    child = bundle.derive(tmp_path / "child", **changes)
    assert child.digest == bundle.derive(tmp_path / "twin", **changes).digest != bundle.digest
    assert (child.manifest.parent, child.manifest.synthetic) == (bundle.digest, True)
    network, thresholds, _ = child.manifest.uses("ER", cases=["A-1", "B-1", "C-1", "D-1"])
    assert (network.cases, thresholds.cases) == (("A-1", "D-1"), ("B-1", "C-1"))
    assert thresholds.undeclared == ("sites", "slides")
    assert child.manifest.biomarkers["ER"].rounding_error == {}
    assert child.manifest.biomarkers["HER2"] == bundle.manifest.biomarkers["HER2"]


@pytest.mark.parametrize(
    ("thresholds", "message"),
    [
        ({"HER2": Thresholds(positive=0.9)}, "negative-only"),
        ({"ER": Thresholds(negative=30)}, "between 0 and 1"),
        ({"PR": Thresholds()}, 'no biomarker "PR"'),
    ],
)
def test_impossible_children_are_refused(bundle, tmp_path, thresholds, message):
    with pytest.raises(InputError, match=message):
        bundle.derive(tmp_path / "child", thresholds=thresholds)
    assert not (tmp_path / "child").exists()


def test_early_calls_need_a_mean(tmp_path):
    weights = Weights()
    model = BiomarkerModel(networks=[tiny_network(weights)], aggregator=Histogram(coefficients=(0, 1), intercept=0))
    with pytest.raises(ValidationError, match="plain mean"):
        tiny_bundle(tmp_path / "bundle", {"ER": Biomarker(model=model)}, weights=weights, early_calls=EarlyCalls())


def test_verifying_and_deciding_need_no_heavy_library(bundle):
    code = "import sys, device.calls; device.open_bundle(sys.argv[1]); print({'torch', 'openslide'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code, bundle.folder], text=True).strip() == "set()"
