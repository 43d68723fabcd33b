"""Take in a user's own network. All that could fail after hours of training is tried first, on a copy."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path

import torch
from torch import Tensor, nn

from privsdk._core import DIMENSIONS, WINDOW_SAMPLES, PrivsdkError
from privsdk_export.nets.own import OwnExtractor, Samples
from privsdk_export.nets.released import ReleasedGraph
from privsdk_export.training.nodes import MIN_WIDTH, UNSHRINKABLE, Nodes
from privsdk_export.training.onnx_export import require_parity, to_onnx

# These take their statistics across channels, so removing a node is not quite the same as silencing it.
_ACROSS_CHANNELS = (nn.LayerNorm, nn.RMSNorm, nn.GroupNorm)
_MOST_DISAGREEMENT = 0.2
_SHAPES = f"it must take [batch, {WINDOW_SAMPLES}] float32 samples and return [batch, {DIMENSIONS}]"


def adopt(network: nn.Module, *, partly: bool) -> OwnExtractor:
    """Return a copy as an extractor, or say why the network cannot be one."""
    if not isinstance(network, nn.Module):
        raise PrivsdkError(f"the network must be an instance of torch.nn.Module, and is {network!r:.60}")
    name, windows = type(network).__name__, _trial_windows()
    with _blamed_on(f"{name}: cannot be copied", "remove hooks and torch.nn.utils.weight_norm"):
        extractor = OwnExtractor(deepcopy(network).cpu()).eval()
    _check_outputs(name, extractor.network, windows)
    with _blamed_on(f"{name}: torch-pruning cannot follow it", "build it from plain layers"):
        causes = dict(_unshrinkable_layers(extractor, Samples()(windows)))
    if causes and not partly:
        path, cause = next(iter(causes.items()))
        others = f", nor {len(causes) - 1} more" if len(causes) > 1 else ""
        raise PrivsdkError(
            f"{name}: torch-pruning cannot shrink the layer {_own_name(path)!r} ({cause}){others}; "
            "change the network, or pass partly=True to prune the other layers alone"
        )
    extractor.whole = tuple(causes)
    if max(Nodes(extractor).widths, default=0) <= MIN_WIDTH:
        raise PrivsdkError(f"{name}: has no convolution or linear layer that learns and can be shrunk")
    with _blamed_on(
        f"{name}: cannot be exported to ONNX", "keep to opset 17, and avoid stft, len() and unflatten"
    ):
        graph = _graph(extractor)
        for batch in (windows, windows[:1]):
            require_parity(graph, batch, "samples", extractor(Samples()(batch)).detach(), relative=True)
    return extractor


def identity(extractor: OwnExtractor) -> str:
    """Return a hash of what the network computes and of how it would learn."""
    learning = [weights.requires_grad for weights in extractor.parameters()], extractor.whole
    dropout = [getattr(module, "p", None) for module in extractor.modules()]
    return hashlib.sha256(_graph(extractor) + repr((learning, dropout)).encode()).hexdigest()


def describe(extractor: OwnExtractor) -> str:
    """Return a sentence for the model's card."""
    whole = f", in which {', '.join(map(_own_name, extractor.whole))} stayed whole" if extractor.whole else ""
    return f"The network is the developer's own {type(extractor.network).__name__}{whole}."


def _trial_windows() -> Tensor:
    """Noise from faint to loud, and digital silence."""
    noise = torch.randn(7, WINDOW_SAMPLES, generator=torch.Generator().manual_seed(0))
    return noise * torch.tensor([0.3, 0.2, 0.1, 0.03, 0.01, 0.001, 0])[:, None]


@torch.no_grad()
def _check_outputs(name: str, network: nn.Module, windows: Tensor) -> None:
    with _blamed_on(f"{name}: fails on {list(windows.shape)}", _SHAPES):
        vectors = network(windows.clone())
    if not isinstance(vectors, Tensor):
        raise PrivsdkError(f"{name}: returns a {type(vectors).__name__}; {_SHAPES}")
    if vectors.shape != (len(windows), DIMENSIONS) or vectors.dtype != torch.float32:
        found = f"{list(vectors.shape)} of {vectors.dtype}"
        raise PrivsdkError(f"{name}: returns {found} for {list(windows.shape)}; {_SHAPES}")
    if not vectors.isfinite().all():
        raise PrivsdkError(
            f"{name}: gives NaN or infinity for noise or silence; bound its logs and divisions"
        )
    with _blamed_on(f"{name}: fails on one window alone", _SHAPES):
        alone = network(windows[:1].clone()).reshape(1, DIMENSIONS)
    if (alone - vectors[:1]).abs().max() > 1e-3 * vectors.abs().max():
        raise PrivsdkError(
            f"{name}: a window's values depend on the rest of its batch or on chance; "
            "in eval mode, let them depend on that window alone"
        )


def _unshrinkable_layers(extractor: OwnExtractor, features: Tensor) -> Iterator[tuple[str, str]]:
    """Yield each path with its cause."""
    for path, module in extractor.named_modules():
        if isinstance(module, UNSHRINKABLE) and any(one.requires_grad for one in module.parameters()):
            yield path, f"no {type(module).__name__} can be"
    nodes = Nodes(extractor)
    for layer, (path, width) in enumerate(zip(nodes.paths, nodes.widths, strict=True)):
        try:
            cause = width > MIN_WIDTH and _try_removal(deepcopy(extractor), layer, features)
        except Exception as error:  # The user's code may raise anything.
            cause = f"with fewer nodes: {_first_line(error)}"
        if cause:
            yield path, cause


@torch.no_grad()
def _try_removal(extractor: OwnExtractor, layer: int, features: Tensor) -> str | None:
    """Remove a node. The network must then compute what it did with that node silenced.

    It must also run with the layer at its narrowest.
    """
    nodes = Nodes(extractor)
    touched = nodes.touched_by(layer)
    with nodes.gated(layer, (torch.arange(nodes.widths[layer]) > 0).float()):
        silenced = extractor(features)
    nodes.remove(layer, [0])
    if (width := extractor.summarise(features).shape[1]) != len(extractor.positions):
        return f"with one node fewer, it gives {width} values where {len(extractor.positions)} were expected"
    shrunk = extractor(features)
    nodes.remove(layer, range(MIN_WIDTH, nodes.widths[layer]))
    extractor(features)
    if any(isinstance(module, _ACROSS_CHANNELS) for module in touched):
        return None
    change, variation = ((each - each.mean(dim=0)).norm() for each in (shrunk - silenced, silenced))
    if not change <= _MOST_DISAGREEMENT * variation + 1e-6 * silenced.norm():
        return "it loses track of the channels, as after a transpose and a reshape"
    return None


def _graph(extractor: OwnExtractor) -> bytes:
    released = ReleasedGraph(Samples(), extractor, None)
    with _without_stdout():
        return to_onnx(released, _trial_windows()[:2], "samples", {"vectors": True})


@contextmanager
def _without_stdout() -> Iterator[None]:
    """When torch's exporter fails, its C++ prints the whole graph, and no setting stops that."""
    kept = os.dup(1)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 1)
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


@contextmanager
def _blamed_on(fault: str, way_out: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The user's code may raise anything.
        raise PrivsdkError(f"{fault} ({_first_line(error)}); {way_out}") from error


def _first_line(error: Exception) -> str:
    cause = error.__cause__ if isinstance(error, PrivsdkError) and error.__cause__ else error
    return (
        (str(cause).strip() or type(cause).__name__)
        .splitlines()[0]
        .partition("  [Caused by")[0][:200]
        .rstrip(". ")
    )


def _own_name(path: str) -> str:
    return path.removeprefix("network.")
