"""Tiny bundles with random weights, whose scores rise with the share of nuclei in `slides.tissue`."""

import functools

import numpy as np
import torch

from device.bundle import Weights, write_bundle
from device.decision import Thresholds
from device.manifest import Biomarker, Manifest
from device.models.feeding import to_input
from device.models.networks import build
from device.models.runtime import one_torch_thread
from device.scorer import Architecture, BiomarkerModel, Network
from device.settings import Preprocessing, Tiles
from tests.device.slides import tissue

SIZE = 64
TINY = Architecture(backbone="test_resnet")
SETTINGS = Preprocessing(tiles=Tiles(size=SIZE, mpp=0.5, minimum=4))


@functools.cache
@one_torch_thread()
def tiny_state(seed=0, slopes=(0, 1)):
    """Each output's logit is its slope times a number fitted to be about -3 at 5% nuclei, 0 at 25% and 3 at 45%."""
    torch.manual_seed(seed)
    network = build(TINY, len(slopes))
    shares = np.linspace(0.03, 0.5, 96)
    tiles = np.stack([tissue(SIZE, SIZE, index, share) for index, share in enumerate(shares)])
    inputs = to_input(torch.from_numpy(tiles), TINY)
    with torch.no_grad():
        torch.optim.swa_utils.update_bn([inputs], network)
        features = network.eval().forward_head(network.forward_features(inputs), pre_logits=True)
        centred, target = features - features.mean(0), torch.tensor(15 * (shares - 0.25), dtype=torch.float32)
        ridge = centred.T @ centred + 0.3 * centred.var() * len(shares) * torch.eye(centred.shape[1])
        direction = torch.linalg.solve(ridge, centred.T @ target)
        slope = torch.tensor(slopes, dtype=torch.float32)
        network.fc.weight.copy_(torch.outer(slope, direction))
        network.fc.bias.copy_(slope * (target.mean() - features.mean(0) @ direction))
    return network.state_dict()


def tiny_network(weights, seed=0, slopes=(0, 1)):
    return Network(backbone=TINY.backbone, weights=weights.add(tiny_state(seed, slopes)))


def tiny_bundle(folder, biomarkers=("ER",), thresholds=(0.3, 0.7), weights=None, **changes):
    """Tiles of 64 pixels at 0.5 µm, at least 4. `biomarkers` holds names, or maps them to a Biomarker each.

    A slide with 5% nuclei is negative, one with 25% indeterminate and one with 45% positive.
    """
    weights = Weights() if weights is None else weights
    if not isinstance(biomarkers, dict):
        edges = Thresholds(negative=thresholds[0], positive=thresholds[1])
        biomarkers = {
            name: Biomarker(model=BiomarkerModel(networks=[tiny_network(weights, seed)]), thresholds=edges)
            for seed, name in enumerate(biomarkers)
        }
    about = {"name": "tiny", "version": "1", "intended_use": "Tests only.", "synthetic": True}
    manifest = Manifest(**{**about, "preprocessing": SETTINGS, "biomarkers": biomarkers, **changes})
    return write_bundle(manifest, weights, folder)
