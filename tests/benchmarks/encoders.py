"""What an encoder with heads costs beside its bare arithmetic, in processor time, and its memory on a large slide."""

import argparse
import resource
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import timm
import torch
from safetensors.torch import save_file

import device
from tests.device.forms import export, wrap
from tests.device.full_size import write_large

TILES = {"size": 256, "mpp": 0.5}
ENCODERS = {"resnet50": {"stage": 3}, "vit_small_patch16_224": {}}


def write_clam(path, width=1024, seed=0):
    """Random, and of the size that CLAM calls small."""
    torch.manual_seed(seed)
    gated = "attention_net.3.attention_"
    shapes = {"attention_net.0": (512, width), f"{gated}a.0": (256, 512), f"{gated}b.0": (256, 512)}
    shapes |= {f"{gated}c": (1, 256), "classifiers": (2, 512)}
    state = {f"{name}.weight": torch.randn(shape) / shape[1] ** 0.5 for name, shape in shapes.items()}
    torch.save(state | {f"{name}.bias": torch.zeros(shape[0]) for name, shape in shapes.items()}, path)
    return {"clam": path.name}


def processor_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


@torch.inference_mode()
def rates(folder, backbone, count):
    keys, slide = ENCODERS[backbone], write_large(folder / "slide.svs", 8000, 8000, count)
    stages = {"features_only": True, "out_indices": (3,)} if keys else {"num_classes": 0}
    bare = timm.create_model(backbone, **stages).eval().to(memory_format=torch.channels_last)
    save_file({name: tensor.contiguous() for name, tensor in bare.state_dict().items()}, folder / "encoder.safetensors")
    encoder = {"backbone": backbone, "weights": "encoder.safetensors", "resize": {"size": 224}, **keys}
    heads = {name: write_clam(folder / f"{name}.pt", 1024 if keys else 384, seed) for seed, name in enumerate("ABC")}
    biomarkers = {name: {"model": {"encoder": encoder, "head": head}} for name, head in heads.items()}
    loaded = wrap(folder, out=backbone, tiles=TILES, biomarkers=biomarkers)
    one, three = device.Options(hardware="cpu", biomarkers=("A",)), device.Options(hardware="cpu")
    tiles = loaded.predict(slide, three).tiles
    batches = torch.randn(tiles, 224, 224, 3).permute(0, 3, 1, 2).split(7)
    ways = {
        "bare": lambda: [bare(batch) for batch in batches],
        "one": lambda: loaded.predict(slide, one),
        "three": lambda: loaded.predict(slide, three),
    }
    best = dict(zip(ways, np.min([list(map(processor_seconds, ways.values())) for _ in range(2)], axis=0), strict=True))
    print(
        f"{backbone}, {tiles} tiles: bare {tiles / best['bare']:.1f} a second for each core; from file to call "
        f"{best['bare'] / best['one']:.0%} of that rate; three heads cost {best['three'] / best['one']:.2f} times one",
        flush=True,
    )


def peak_memory(bundle, slide, cache):
    result = device.load(bundle).predict(slide, device.Options(feature_cache=cache))
    return result.tiles, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def memory(folder):
    """Tiny tiles and a tiny encoder, because only the features grow with the slide."""
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 16 * 16, 1024))
    encoder = {"onnx": export(network, torch.zeros(2, 3, 16, 16), folder / "encoder.onnx")}
    model = {"encoder": encoder, "head": write_clam(folder / "head.pt")}
    loose = {"min_focus": 0, "min_deviation": 0}
    bundle = wrap(folder, model, "memory", tiles={"size": 16, "mpp": 0.5}, quality=loose).bundle.folder
    slide = write_large(folder / "large.svs", 5520, 5520, 450)
    for label in ("from the slide", "from the cache"):
        with get_context("spawn").Pool(1) as fresh:
            tiles, gigabytes = fresh.apply(peak_memory, (bundle, slide, folder / "cache"))
        print(f"{tiles:,} tiles of 1,024 features, {label}: {gigabytes:.2f} GB at the peak", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiles", type=int, default=49)
    tiles = parser.parse_args().tiles
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as temporary:
        memory(Path(temporary))
        for name in ENCODERS:
            rates(Path(temporary), name, tiles)
