"""How far each form of bundle is from its owner's own pipeline, on the same tiles of real tissue.

It needs GREYZONE_TEST_DATA, and downloads three of timm's models. WSInfer is compared if it can be imported.
"""

import importlib.util
import json
import os
import tempfile
from pathlib import Path

import h5py
import numpy as np
import openslide
import pandas as pd
import timm
import torch
from safetensors.torch import save_file
from torchvision.transforms import Resize

from tests.device.forms import IMAGENET, export, fed, wrap
from tests.device.slides import write_slide

DATA = Path(os.environ["GREYZONE_TEST_DATA"])
SKIN = DATA / "slides/CMU-1-Small-Region.svs"
TILES = {"size": 256, "mpp": 0.5, "minimum": 4}
RESIZE = {"resize": {"size": 224}}


def regions(slide, places, size):
    with openslide.OpenSlide(slide) as opened:
        return [np.asarray(opened.read_region(xy, 0, (size, size)).convert("RGB")) for xy in places.tolist()]


def classifier(name):
    """Pretrained, with a random last layer that spreads real tiles' scores about 0.5, where they move most."""
    torch.manual_seed(0)
    network = timm.create_model(name, pretrained=True, num_classes=2).eval()
    places = np.array([[1024, y] for y in range(768, 2816, 256)])
    last = network.get_classifier()
    last.weight[0], last.bias[0] = 0, 0
    odds = network(fed(regions(SKIN, places, 256), Resize(224)))[:, 1]
    last.weight[1], last.bias[1] = last.weight[1] / odds.std(), (last.bias[1] - odds.mean()) / odds.std()
    return network


def report(label, result, owners_tiles=None, owners_slide=None):
    line = f"{label:<52}{result.tiles:3} tiles, score {result.biomarkers['ER'].score:.4f}, off by "
    line += f"{abs(result.biomarkers['ER'].score - (owners_slide or owners_tiles.mean())):.1e}"
    if owners_tiles is not None:
        line += f"; a tile by at most {np.abs(result.tile_scores.scores['ER'] - owners_tiles).max():.1e}"
    print(line, flush=True)


def classifiers(folder):
    for name in ("resnet18.a1_in1k", "vit_tiny_patch16_224.augreg_in21k_ft_in1k"):
        network, backbone = classifier(name), name.split(".")[0]
        save_file(network.state_dict(), folder / "er.safetensors")
        forms = {
            "timm": {"backbone": backbone, "weights": "er.safetensors"},
            "ONNX": {"onnx": export(network, torch.zeros(2, 3, 224, 224), folder / "er.onnx")},
        }
        results = {
            form: wrap(folder, model | RESIZE, f"{backbone}-{form}", tiles=TILES).predict(SKIN)
            for form, model in forms.items()
        }
        owners = network(fed(regions(SKIN, results["timm"].tile_scores.xy, 256), Resize(224))).softmax(1)[:, 1]
        for form, result in results.items():
            report(f"{backbone}, {form}", result, owners.numpy())


def clam(folder):
    name, checkpoint = "resnet50.tv_in1k", DATA / "models/clam_lung.pt"
    save_file(timm.create_model(name, pretrained=True).state_dict(), folder / "encoder.safetensors")
    encoder = {"backbone": "resnet50", "weights": "encoder.safetensors", "stage": 3, **RESIZE}
    result = wrap(folder, {"encoder": encoder, "head": {"clam": str(checkpoint)}}, "clam", tiles=TILES).predict(SKIN)

    stages = timm.create_model(name, pretrained=True, features_only=True, out_indices=(3,)).eval()
    features = stages(fed(regions(SKIN, result.tile_scores.xy, 256), Resize(224)))[0].mean((2, 3))
    state = torch.load(checkpoint, map_location="cpu", weights_only=True)

    def layer(key, values):
        return values @ state[f"{key}.weight"].T + state[f"{key}.bias"]

    hidden, gated = layer("attention_net.module.0", features).relu(), "attention_net.module.3.attention_"
    weights = layer(f"{gated}c", layer(f"{gated}a.0", hidden).tanh() * layer(f"{gated}b.0", hidden).sigmoid())
    logits = layer("classifiers", weights.softmax(0).T @ hidden)
    report("resnet50 up to stage 3, CLAM", result, owners_slide=logits.softmax(1)[0, 1].item())


def wsinfer(folder):
    """WSInfer's own inference, on the places of the bundle's tiles and with the side that WSInfer would choose."""
    from wsinfer.modellib.models import LocalModelTorchScript
    from wsinfer.modellib.run_inference import run_inference
    from wsinfer_zoo.client import ModelConfiguration

    network, model = classifier("resnet18.a1_in1k"), folder / "wsinfer"
    steps = [{"name": "Resize", "arguments": {"size": 224}}, {"name": "ToTensor"}]
    config = {"spec_version": "1.0", "architecture": "resnet18", "num_classes": 2, "class_names": ["Other", "Tumor"]}
    config |= {"patch_size_pixels": 350, "spacing_um_px": 0.25}
    config["transform"] = [*steps, {"name": "Normalize", "arguments": IMAGENET}]
    model.mkdir()
    (model / "config.json").write_text(json.dumps(config))
    save_file(network.state_dict(), model / "model.safetensors")
    torch.jit.script(network).save(model / "torchscript_model.pt")
    theirs = LocalModelTorchScript(ModelConfiguration.from_dict(config), str(model / "torchscript_model.pt"))
    with openslide.OpenSlide(SKIN) as opened:
        pixels = np.asarray(opened.read_region((700, 800), 0, (1050, 1750)).convert("RGB"))
    own = {"size": 350, "mpp": 0.25}
    cases = [(0.25, own), (0.2271, own), (0.499, own | {"max_enlargement": 2.1}), (0.499, {"size": 175, "mpp": 0.5})]
    for number, (mpp, tiles) in enumerate(cases):
        slides, results = folder / f"slides-{number}", folder / f"results-{number}"
        slides.mkdir()
        (results / "patches").mkdir(parents=True)
        slide = write_slide(slides / "slide.svs", pixels, mpp)
        result = wrap(folder, {"wsinfer": "wsinfer"}, f"wsinfer-{number}", tiles=tiles | {"minimum": 4}).predict(slide)
        with h5py.File(results / "patches/slide.h5", "w") as file:
            file["coords"] = result.tile_scores.xy
            file["coords"].attrs.update(patch_level=0, patch_size=round(350 * 0.25 / mpp))
        run_inference(slides, results, theirs)
        owners = pd.read_csv(results / "model-outputs-csv/slide.csv")["prob_Tumor"].to_numpy()
        report(f"WSInfer, slide at {mpp}, tiles of {tiles['size']} at {tiles['mpp']}", result, owners)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary, torch.no_grad():
        classifiers(Path(temporary))
        clam(Path(temporary))
        if importlib.util.find_spec("wsinfer"):
            wsinfer(Path(temporary))
