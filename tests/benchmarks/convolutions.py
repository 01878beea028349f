"""A ResNet-34 on one core: with Winograd's convolutions, with torch's own, and on ONNX Runtime.

The hand-written ones are worth keeping only while they win.
"""

import io
import time
import warnings

import safetensors.torch
import torch

from device.bundle import Weights
from device.models.feeding import to_input
from device.models.graph import Graph
from device.models.networks import restore
from device.models.tuning import tuned
from tests.device.full_size import random_network
from tests.device.slides import cut, tissue

torch.set_num_threads(1)
torch.set_grad_enabled(False)
stored = random_network(weights := Weights(), "resnet34", 0)
plain = restore(stored, 2, safetensors.torch.load(weights[stored.weights]))
pictures = to_input(torch.from_numpy(cut(tissue(256, 6 * 256))), stored)
with warnings.catch_warnings(action="ignore"):
    torch.onnx.export(plain, pictures, exported := io.BytesIO(), dynamo=False)
graph, expected = Graph(exported.getvalue()), plain(pictures).softmax(1)
ways = {
    "Winograd": tuned(plain, pictures[:1], winograd=True),
    "torch": tuned(plain, pictures[:1], winograd=False),
    "ONNX Runtime": lambda given: torch.from_numpy(graph.run(given.numpy(), graph.outputs)[0]),
}
for name, forward in ways.items():
    seconds = []
    for _ in range(5):
        start, found = time.process_time(), forward(pictures)
        seconds.append(time.process_time() - start)
    error = (found.softmax(1) - expected).abs().max()
    print(f"{name:14}{1000 * min(seconds) / len(pictures):4.0f} ms a tile; scores within {error:.1g} of plain timm")
