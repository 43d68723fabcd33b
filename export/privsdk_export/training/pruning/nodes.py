"""The extractor's nodes, and how to silence or remove them.

Depthwise convolutions and residual additions tie channels of several layers together. Tied channels
are one node here, and torch-pruning finds the ties.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
import torch_pruning
from torch import Tensor, nn

from privsdk_export.nets.extractor import Extractor
from privsdk_export.nets.front_ends import FRONT_ENDS


class _Trunk(nn.Module):
    """The extractor before its outputs are spread, which torch-pruning cannot follow."""

    def __init__(self, extractor: Extractor) -> None:
        super().__init__()
        self.extractor = extractor

    def forward(self, features: Tensor) -> Tensor:
        return self.extractor.output(self.extractor.summarise(features))


class Nodes:
    """The layers of nodes of one extractor, from input to output. Puts the extractor in eval mode."""

    def __init__(self, extractor: Extractor) -> None:
        self._extractor = extractor.eval()
        front_end = FRONT_ENDS[extractor.architecture.front_end]
        example = torch.zeros(2, front_end.channels, 1, front_end.frames, device=extractor.positions.device)
        with torch.enable_grad():
            self._graph = torch_pruning.DependencyGraph().build_dependency(_Trunk(extractor), example)
        self._layers: list[nn.Module] = []
        self._readers: list[list[nn.Module]] = []
        tied: set[nn.Module] = set()
        for layer in extractor.modules():
            if _mixes_channels(layer) and layer not in tied:
                links = [(link.target.module, link.handler) for link, _ in self._group(layer, [0])]
                mixing = [(module, action) for module, action in links if _mixes_channels(module)]
                tied |= {module for module, action in mixing if self._graph.is_out_channel_pruning_fn(action)}
                readers = [
                    module for module, action in mixing if self._graph.is_in_channel_pruning_fn(action)
                ]
                self._layers.append(layer)
                self._readers.append(list(dict.fromkeys(readers)))

    @property
    def widths(self) -> list[int]:
        return [self._graph.get_out_channels(layer) for layer in self._layers]

    @property
    def names(self) -> list[str]:
        """The path of each layer's first module, such as `blocks.0.expand`."""
        paths = {module: path for path, module in self._extractor.named_modules()}
        return [paths[layer].removesuffix(".0") for layer in self._layers]

    @contextmanager
    def gated(self, layer: int, gates: Tensor) -> Iterator[None]:
        """Multiply each node of a layer by its gate, wherever it is read."""
        with ExitStack() as hooks:
            for reader in self._readers[layer]:
                hooks.enter_context(reader.register_forward_pre_hook(partial(_gate_input, gates)))
            if self._layers[layer] is self._extractor.output:
                hooks.enter_context(self._layers[layer].register_forward_hook(lambda _, __, out: out * gates))
            yield

    def remove(self, layer: int, nodes: Sequence[int]) -> None:
        """Delete nodes and their weights. Any optimiser of the extractor is stale afterwards."""
        if not nodes:
            return
        self._group(self._layers[layer], sorted(nodes)).prune()
        if self._layers[layer] is self._extractor.output:
            positions = self._extractor.positions
            self._extractor.positions = positions[[at for at in range(len(positions)) if at not in nodes]]

    def _group(self, layer: nn.Module, nodes: list[int]) -> torch_pruning.Group:
        return self._graph.get_pruning_group(
            layer, self._graph.get_pruner_of_module(layer).prune_out_channels, nodes
        )


def _mixes_channels(module: object) -> bool:
    return isinstance(module, nn.Linear) or (isinstance(module, nn.Conv2d) and module.groups == 1)


def _gate_input(gates: Tensor, _: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    # A flattened input holds each channel's frames side by side.
    by_node = inputs[0].reshape(len(inputs[0]), len(gates), -1)
    return (by_node * gates[:, None]).reshape(inputs[0].shape)
