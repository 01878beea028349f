"""Reading in other processes, which is how a GPU is fed, changes nothing but the time."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import psutil
import pytest
from PIL import Image

import device
from device import Options
from device.bundle import Weights
from device.early import EarlyCalls
from device.errors import CrashError
from device.scorer import TumourModel
from device.settings import Tiles
from device.slide import open_slide
from device.slide.grid import Grid
from device.slide.processes import Processes, processes
from tests.device.bundles import SETTINGS, tiny_bundle, tiny_network
from tests.device.slides import damage, on_glass, tissue, write_slide

IN_THREADS = Options(workers=2, processes=False)
IN_PROCESSES = Options(workers=2, processes=True)


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    return device.load(tiny_bundle(tmp_path_factory.mktemp("processes"), early_calls=EarlyCalls()).folder)


@pytest.fixture
def slide(tmp_path):
    """With tiles of every verdict."""
    pixels = np.hstack([tissue(1024, 512, nuclei=0.05), tissue(1024, 512, nuclei=0.45)])
    pixels[-128:] = cv2.GaussianBlur(pixels[-128:], (0, 0), 4)
    pixels[64:192, :256, 0] //= 4
    return damage(write_slide(tmp_path / "a.svs", on_glass(pixels, 128), tile=64), [150])


def assert_same(ours, theirs):
    assert ours.model_dump(exclude={"seconds"}) == theirs.model_dump(exclude={"seconds"})
    np.testing.assert_array_equal(ours.tile_scores.xy, theirs.tile_scores.xy)
    np.testing.assert_array_equal(ours.tile_scores.scores["ER"], theirs.tile_scores.scores["ER"])


def readers():
    found = psutil.process_iter(["ppid", "cmdline"], ad_value=())
    return [one for one in found if one.info["ppid"] == os.getpid() and "device.slide.processes" in one.info["cmdline"]]


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.mark.parametrize(("early", "mpp"), [(False, None), (True, None), (False, 0.4)])
def test_results_are_those_of_threads_to_the_bit(loaded, slide, early, mpp):
    expected, result = (loaded.predict(slide, replace(way, early=early), mpp=mpp) for way in (IN_THREADS, IN_PROCESSES))
    assert_same(result, expected)
    assert all(result.quality.model_dump(exclude={"not_tumour"}).values())


def test_a_tumour_model_keeps_the_same_tiles(slide, tmp_path):
    weights = Weights()
    tumour = TumourModel(networks=[tiny_network(weights)], tiles=Tiles(size=64, mpp=1))
    masked = device.load(tiny_bundle(tmp_path / "bundle", weights=weights, tumour=tumour).folder)
    result = masked.predict(slide, IN_PROCESSES)
    assert_same(result, masked.predict(slide, IN_THREADS))
    assert result.quality.not_tumour > 50


def test_the_caller_decodes_no_tile_of_the_grid(loaded, slide, monkeypatch):
    monkeypatch.delattr(Grid, "read")
    assert loaded.predict(slide, IN_PROCESSES).status == "scored"


def test_slides_scored_at_once_are_kept_apart(loaded, tmp_path):
    slides = [write_slide(tmp_path / f"{seed}.svs", tissue(512, 512, seed, nuclei=seed / 14)) for seed in range(1, 7)]
    with ThreadPoolExecutor(len(slides)) as pool:
        results = list(pool.map(partial(loaded.predict, options=IN_PROCESSES), slides))
    for slide, result in zip(slides, results, strict=True):
        assert_same(result, loaded.predict(slide, IN_THREADS))


def test_another_slide_at_the_same_relative_path_is_read_afresh(loaded, tmp_path, monkeypatch):
    loaded.prepare(IN_PROCESSES)
    monkeypatch.chdir(tmp_path)
    slides = (write_slide("a.svs", tissue(nuclei=nuclei), compression=None) for nuclei in (0.05, 0.45))
    assert [loaded.predict(slide, IN_PROCESSES).biomarkers["ER"].call for slide in slides] == ["negative", "positive"]


def test_a_picture_is_not_decoded_again_in_each_process(loaded, tmp_path, monkeypatch):
    Image.fromarray(tissue()).save(tmp_path / "a.png")
    loaded.prepare(IN_PROCESSES)
    monkeypatch.delattr(Processes, "run")
    assert loaded.predict(tmp_path / "a.png", IN_PROCESSES, mpp=0.5).status == "scored"


def test_a_python_without_memfd_shares_a_temporary_file(slide, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with open_slide(slide) as opened:
        read = partial(Grid(opened, SETTINGS.tiles).read, np.arange(40, 50))
        np.testing.assert_array_equal(Processes(1).run(read)[0], read()[0])


def test_an_alteration_need_not_be_picklable(loaded, slide):
    mirrored = [replace(way, alter=lambda pixels: pixels[::-1].copy()) for way in (IN_PROCESSES, IN_THREADS)]
    assert_same(*(loaded.predict(slide, way) for way in mirrored))


def test_a_process_that_dies_is_an_error_and_is_replaced(loaded, slide):
    with pytest.raises(CrashError, match="exit status 1"):
        processes(2).run(partial(os._exit, 1))
    for reader in readers():
        reader.kill()
    assert soon(lambda: not readers())
    assert_same(loaded.predict(slide, IN_PROCESSES), loaded.predict(slide, IN_THREADS))


def test_a_finished_slide_is_let_go(loaded, slide):
    def held():
        return any(file.path == str(slide) for reader in readers() for file in reader.open_files())

    seen = []
    loaded.predict(slide, IN_PROCESSES, progress=lambda *_: seen.append(held()))
    assert any(seen)
    assert soon(lambda: not held())


def test_processes_end_with_a_killed_caller_whose_script_they_never_run(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(
        "import functools, time\n"
        "from device.slide.processes import processes\n"
        "started = processes(2)\n"
        "print('started', flush=True)\n"
        "started.run(functools.partial(time.sleep, 600))\n"
    )
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as caller:
        assert caller.stdout.readline() == "started\n"
        children = psutil.Process(caller.pid).children()
        caller.kill()
        assert caller.communicate(timeout=30)[0] == ""  # which waits for all who share that pipe
    assert len(children) == 2
