"""How closely scores agree where they should be the same.

Needs GREYZONE_TEST_DATA. The network is timm's pretrained ResNet-18 unless --weights names a two-class ResNet-34.
"""

import argparse
import os
import tempfile
from pathlib import Path

import cv2
import numpy as np
import openslide
import timm
import torch
from safetensors.torch import load_file

import device
from device.bundle import Weights
from device.manifest import Biomarker
from device.scorer import BiomarkerModel, Network
from device.settings import Preprocessing
from device.slide import open_slide
from device.tiles import fit_stain
from tests.device.bundles import tiny_bundle
from tests.device.slides import write_slide


def agreement(data, folder, file):
    torch.manual_seed(0)
    backbone, slide = "resnet34" if file else "resnet18.a1_in1k", data / "slides/CMU-1-Small-Region.svs"
    plain = timm.create_model(backbone, pretrained=not file, num_classes=2).eval()
    plain.load_state_dict(load_file(file)) if file else torch.nn.init.normal_(plain.fc.weight, std=0.15)
    weights = Weights()
    network = Network(backbone=backbone, weights=weights.add(plain.state_dict()))
    biomarkers = {"ER": Biomarker(model=BiomarkerModel(networks=[network]))}
    raw, stained = (
        device.load(tiny_bundle(folder / name, biomarkers, weights=weights, preprocessing=settings).folder)
        for name, settings in {"raw": Preprocessing(), "stained": Preprocessing(stain=fit_stain(slide))}.items()
    )

    tiles, opened = raw.predict(slide).tile_scores, openslide.OpenSlide(slide)
    regions = np.stack([opened.read_region(xy, 0, (256, 256)).convert("RGB") for xy in tiles.xy.tolist()])
    with torch.no_grad():
        inputs = torch.tensor((regions / 255 - network.mean) / network.std).float().permute(0, 3, 1, 2)
        print(f"Against plain timm: {np.abs(plain(inputs).softmax(1)[:, 1].numpy() - tiles.scores['ER']).max():.1e}")

    ways = [device.Options(batch=batch, workers=workers) for batch, workers in [(None, None), (1, 1), (32, 3)]]
    scores = [stained.predict(slide, options).tile_scores.scores["ER"] for options in ways]
    print(f"Between batch sizes and workers: {np.ptp(scores, axis=0).max():.1e}")

    with open_slide(slide) as source:
        pixels = source.region(0, 0, 2048, 2816)
    coarse = stained.predict(write_slide(folder / "coarse.svs", pixels)).biomarkers["ER"].score
    for name in ("NEAREST", "LINEAR", "CUBIC"):
        finer = cv2.resize(pixels, None, fx=2, fy=2, interpolation=getattr(cv2, f"INTER_{name}"))
        fine = stained.predict(write_slide(folder / "fine.svs", finer, mpp=0.25)).biomarkers["ER"].score
        print(f"At 0.5 against 0.25 µm per pixel, enlarged by {name.lower()}: {abs(fine - coarse):.1e}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", type=Path)
    file = parser.parse_args().weights
    if not (data := os.environ.get("GREYZONE_TEST_DATA")):
        return print("Skipped: GREYZONE_TEST_DATA is not set.")
    with tempfile.TemporaryDirectory() as folder:
        return agreement(Path(data), Path(folder), file)


if __name__ == "__main__":
    main()
