"""The extractor's nodes, and how to silence or remove them.

Depthwise convolutions and residual additions tie channels of several layers together. Tied channels
are one node here, and torch-pruning finds the ties.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import cast

import torch
import torch_pruning
from torch import Tensor, nn

from privsdk_export.nets.prunable import Prunable

# With one channel left, torch-pruning could not tell a depthwise convolution from a plain one.
MIN_WIDTH = 2
UNSHRINKABLE = (
    nn.RNNBase,
    nn.RNNCellBase,
    nn.MultiheadAttention,
    nn.Bilinear,
    nn.ConvTranspose1d,
    nn.ConvTranspose2d,
)
_CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)


class _Trunk(nn.Module):
    """The extractor before its outputs are spread, which torch-pruning cannot follow.

    `reader` stands for the heads: the inputs that it loses are the outputs that a removal takes.
    """

    def __init__(self, extractor: Prunable) -> None:
        super().__init__()
        self.extractor = extractor
        with torch.random.fork_rng(devices=[]):
            self.reader = nn.Linear(len(extractor.positions), MIN_WIDTH).to(extractor.positions.device)

    def forward(self, features: Tensor) -> list[Tensor]:
        """Hide the inside of unshrinkable modules, and also return their inputs, which lead further back."""
        ends: list[Tensor] = []
        modes: list[bool] = []

        def enter(_: nn.Module, inputs: tuple[object, ...]) -> None:
            ends.extend(one for one in inputs if isinstance(one, Tensor) and one.requires_grad)
            modes.append(torch.is_grad_enabled())
            torch.set_grad_enabled(False)

        def leave(*_: object) -> None:
            torch.set_grad_enabled(modes.pop())

        with ExitStack() as hooks:
            for module in self.extractor.modules():
                if isinstance(module, UNSHRINKABLE):
                    hooks.enter_context(module.register_forward_pre_hook(enter))
                    hooks.enter_context(module.register_forward_hook(leave))
            return [self.reader(self.extractor.output(self.extractor.summarise(features))), *ends]


class Nodes:
    """The layers of nodes of one extractor, in the order of its modules. Puts the extractor in eval mode."""

    def __init__(self, extractor: Prunable) -> None:
        self._extractor, self._trunk = extractor.eval(), _Trunk(extractor)
        example = torch.zeros(2, *extractor.feature_shape, device=extractor.positions.device)
        with torch.enable_grad(), warnings.catch_warnings(action="ignore"):
            self._graph = torch_pruning.DependencyGraph().build_dependency(self._trunk, example)
        self._layers: dict[str, nn.Module] = {}
        self._read: dict[int, dict[nn.Module, Tensor]] = {}
        tied: set[nn.Module] = set()
        for path, layer in extractor.named_modules():
            if (
                _mixes_channels(layer)
                and not _broadcasts(layer)
                and layer in self._graph.module2node
                and layer not in tied
            ):
                links = (link for link, _ in self._group(layer, [0]))
                tied |= {
                    one.target.module for one in links if self._graph.is_out_channel_pruning_fn(one.handler)
                }
                if path not in extractor.whole:
                    self._layers[path] = layer

    @property
    def widths(self) -> list[int]:
        return [self._graph.get_out_channels(layer) for layer in self._layers.values()]

    @property
    def paths(self) -> list[str]:
        """Of each layer's first module."""
        return list(self._layers)

    @property
    def names(self) -> list[str]:
        """Such as `blocks.0.expand`."""
        return [path.removesuffix(".0") for path in self._layers]

    def touched_by(self, layer: int) -> list[nn.Module]:
        """Return the modules that change when a layer loses a node."""
        return [link.target.module for link, _ in self._group(self._layers[self.paths[layer]], [0])]

    @contextmanager
    def gated(self, layer: int, gates: Tensor) -> Iterator[None]:
        """Multiply each node of a layer by its gate, wherever it is read."""
        if layer not in self._read:
            self._read[layer] = self._nodes_read(layer, range(len(gates)))
        # An input that comes from another layer has the node -1, and stays open.
        gates = torch.cat([gates, gates.new_ones(1)])
        with ExitStack() as hooks:
            for reader, nodes in self._read[layer].items():
                if reader is self._trunk.reader:
                    hook = self._extractor.output.register_forward_hook(partial(_gate_output, gates[nodes]))
                else:
                    hook = reader.register_forward_pre_hook(partial(_gate_input, gates[nodes]))
                hooks.enter_context(hook)
            yield

    def remove(self, layer: int, nodes: Sequence[int]) -> None:
        """Delete nodes and their weights. Any optimiser of the extractor is stale afterwards."""
        if not nodes:
            return
        if (read := self._nodes_read(layer, nodes).get(self._trunk.reader)) is not None:
            self._extractor.positions = self._extractor.positions[read < 0]
        self._group(self._layers[self.paths[layer]], nodes).prune()
        self._read.clear()

    def shrink_to(self, state: Mapping[str, Tensor]) -> None:
        """Take on the widths in the `state` of a copy that was pruned further, so that it can be loaded."""
        for layer, path in enumerate(self.paths):
            self.remove(layer, range(len(state[f"{path}.weight"]), self.widths[layer]))

    def _nodes_read(self, layer: int, nodes: Sequence[int]) -> dict[nn.Module, Tensor]:
        """Return, for each module that reads these nodes, which of them each of its inputs is, or -1."""
        read: dict[nn.Module, Tensor] = {}
        device = self._extractor.positions.device
        for item in self._group(self._layers[self.paths[layer]], nodes).items:
            module = item.dep.target.module
            if _mixes_channels(module) and self._graph.is_in_channel_pruning_fn(item.dep.handler):
                inputs = read.setdefault(module, torch.full((module.weight.shape[1],), -1, device=device))
                inputs[item.idxs] = torch.tensor(item.root_idxs, device=device)
        return read

    def _group(self, layer: nn.Module, nodes: Sequence[int]) -> torch_pruning.Group:
        prune = self._graph.get_pruner_of_module(layer).prune_out_channels
        group = self._graph.get_pruning_group(layer, prune, sorted(nodes))
        group.items[:] = [
            item
            for item in group.items
            if not (
                _broadcasts(item.dep.target.module)
                and self._graph.is_out_channel_pruning_fn(item.dep.handler)
            )
        ]
        return group


def _mixes_channels(module: object) -> bool:
    return isinstance(module, nn.Linear) or (isinstance(module, _CONVOLUTIONS) and module.groups == 1)


def _broadcasts(module: nn.Module) -> bool:
    """A single output, such as a frame's weight in pooling, serves all channels and belongs to none."""
    return _mixes_channels(module) and len(cast(Tensor, module.weight)) == 1


def _gate_input(gates: Tensor, reader: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    after_channels = len(reader.kernel_size) if isinstance(reader, _CONVOLUTIONS) else 0
    return inputs[0] * gates.reshape(-1, *[1] * after_channels)


def _gate_output(gates: Tensor, _: nn.Module, __: object, outputs: Tensor) -> Tensor:
    return outputs * gates
