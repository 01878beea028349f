"""An ONNX file, as a tile model, an encoder or a head."""

from pathlib import Path
from typing import Any, Literal

import numpy as np

from device.bundle import Weights
from device.errors import InputError
from device.models.graph import Graph
from device.schema import Frozen, LocalPath
from device.scorer import Head, OnnxHead, OnnxNetwork, TileNetwork
from validation.bundling.forms.base import FeedingSpec, HeadForm, NetworkForm, read_file
from validation.protocol.fields import Name, Several
from validation.wording import listed

_BYTES_AS_THEY_ARE = {"mean": (0, 0, 0), "std": (1 / 255,) * 3}


class _OutputSpec(Frozen):
    output: Name | None = None
    """The name of the graph's output to use. By default, the first."""
    gives: Literal["logits", "probabilities"] | None = None
    """By default, probabilities if the graph ends in a softmax or a sigmoid."""

    def _stored(self, file: Path, weights: Weights) -> tuple[Graph, dict[str, Any]]:
        content = read_file(file)
        try:
            graph = Graph(content)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        output = _known(self.output or graph.outputs[0], graph, file)
        gives = self.gives or ("probabilities" if graph.ends_in_probabilities(output) else "logits")
        return graph, {"weights": weights.add_file(content), "output": output, "gives": gives}


class OnnxForm(NetworkForm, FeedingSpec, _OutputSpec):
    onnx: Several[LocalPath]
    """A file that takes a batch of RGB pictures, with the colour first or last. Several make an ensemble."""

    def networks(self, weights: Weights) -> list[tuple[Path, TileNetwork]]:
        return [(file, self._network(file, weights)) for file in self.onnx]

    def _network(self, file: Path, weights: Weights) -> OnnxNetwork:
        graph, stored = self._stored(file, weights)
        if len(graph.shape) != 4 or 3 not in (graph.shape[1], graph.shape[3]):
            raise InputError(f"{file}: its input is {graph}, not a batch of pictures with 3 colours.")
        if graph.number is not np.uint8:
            return OnnxNetwork(**stored, **dict(self.feeding))
        if self.model_fields_set & set(_BYTES_AS_THEY_ARE):
            raise InputError(f"{file} takes bytes from 0 to 255 and scales them itself. Leave out mean and std.")
        return OnnxNetwork(**stored, **dict(self.feeding) | _BYTES_AS_THEY_ARE)


class OnnxHeadForm(HeadForm, _OutputSpec):
    onnx: LocalPath
    """A file that takes tiles x features, or 1 x tiles x features, and gives the slide's logits."""
    attention: Name | None = None
    """The name of an output with a weight for each tile. By default, the one named attention, if there is one."""

    def head(self, weights: Weights) -> tuple[Path, Head, int | None]:
        graph, stored = self._stored(self.onnx, weights)
        if len(graph.shape) not in (2, 3) or graph.shape[-2] or graph.number is np.uint8:
            raise InputError(
                f"{self.onnx}: its input is {graph}. A head takes any number of tiles x their features, as "
                "floats: export it with the axis of tiles marked as dynamic."
            )
        attention = self.attention or ("attention" if "attention" in graph.outputs else None)
        head = OnnxHead(**stored, attention=attention and _known(attention, graph, self.onnx))
        return self.onnx, head, graph.shape[-1]


def _known(output: str, graph: Graph, file: Path) -> str:
    if output not in graph.outputs:
        raise InputError(f'{file} has no output "{output}". It has {listed(graph.outputs)}.')
    return str(output)
