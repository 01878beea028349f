"""Rewrites a network to compute the same thing faster. Nothing of this is stored."""

import copy
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.fx.experimental.optimization import fuse

from device.models.winograd import Winograd
from device.threads import cores, in_parallel

Rewrite = Callable[[nn.Module], nn.Module]


def tuned(network: nn.Module, example: Tensor, *, winograd: bool) -> nn.Module:
    """A copy with batch norms folded into convolutions and, if asked, Winograd's in place of those that suit it.

    A rewrite that the network does not allow, or that changes its answer on the example, is left out.
    """
    choices: list[list[Rewrite]] = [[_folded, with_winograd], [_folded], [with_winograd]] if winograd else [[_folded]]
    for rewrites in choices:
        with suppress(Exception):  # tracing runs the backbone's own code, which may raise anything
            candidate = _sharing_weights(network)
            for rewrite in rewrites:
                candidate = rewrite(candidate)
            candidate = candidate.eval().requires_grad_(False).to(memory_format=torch.channels_last)
            found, expected = in_parallel(torch.no_grad()(lambda each: each(example)), [candidate, network], cores())
            if torch.allclose(found, expected, rtol=1e-4, atol=1e-4):
                return candidate
    return network.to(memory_format=torch.channels_last)


def with_winograd(network: nn.Module) -> nn.Module:
    suited: dict[str, Any] = {name: each for name, each in network.named_modules() if Winograd.suits(each)}
    for name, faster in zip(suited, in_parallel(Winograd, suited.values(), cores()), strict=True):
        network.set_submodule(name, faster)
    return network


def _folded(network: nn.Module) -> nn.Module:
    return fuse(network, inplace=True)


def _sharing_weights(network: nn.Module) -> nn.Module:
    """A rewrite replaces layers and changes no weight, so a copy needs none of its own."""
    return copy.deepcopy(network, {id(weight): weight for weight in network.parameters()})
