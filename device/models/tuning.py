"""Rewrites a network to compute the same thing faster. Nothing of this is stored."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse

from device.models.winograd import Winograd


def tuned(network: nn.Module, example: Tensor, *, winograd: bool) -> nn.Module:
    """A copy with batch norms folded into convolutions and, if asked, Winograd's in place of those that suit it.

    A rewrite that the network does not allow, or that changes its answer on the example, is left out.
    """
    rewrites: list[Callable[[nn.Module], nn.Module]] = [fuse, *([with_winograd] if winograd else [])]
    with torch.no_grad():
        expected = network(example)
        for rewrite in rewrites:
            try:
                candidate = rewrite(copy.deepcopy(network)).eval().requires_grad_(False)
                torch.testing.assert_close(candidate(example), expected, rtol=1e-4, atol=1e-4)
            except Exception:  # tracing runs the backbone's own code, which may raise anything
                continue
            network = candidate
    return network.to(memory_format=torch.channels_last)


def with_winograd(network: nn.Module) -> nn.Module:
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Conv2d) and Winograd.suits(module):
            network.set_submodule(name, Winograd(module))
    return network
