import math
from contextlib import ExitStack
from itertools import permutations

import pytest
import torch

from privsdk_export.nets.extractor import Extractor
from privsdk_export.settings.recipe import Architecture
from privsdk_export.training.nodes import Nodes
from privsdk_export.training.pruning.criteria import integrated_gradients, shap
from privsdk_export.training.pruning.loop import choose_nodes

ARCHITECTURES = {
    "published": Architecture(),
    "residual": Architecture(stem=16, blocks=[16, 16, 24], strides=[1, 1, 2], pooling="mean"),
}


def settled(architecture):
    """An extractor whose batch norms shift and scale, as a trained one's do."""
    extractor = Extractor(architecture)
    for layer in extractor.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            torch.nn.init.normal_(layer.bias, std=0.3)
    extractor(torch.randn(32, 40, 1, 19))
    return extractor


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ARCHITECTURES)
@torch.no_grad()
def test_the_shrunk_net_equals_the_masked_one_and_is_smaller(name, seed):
    torch.manual_seed(seed)
    extractor, features = settled(ARCHITECTURES[name]), torch.randn(5, 40, 1, 19)
    for _ in range(2):
        nodes = Nodes(extractor)
        whole, parameters = extractor(features), sum(map(torch.numel, extractor.parameters()))
        gates = [(torch.randperm(width) >= width // 4).float() for width in nodes.widths]
        with ExitStack() as stack:
            for layer, layer_gates in enumerate(gates):
                stack.enter_context(nodes.gated(layer, layer_gates))
            masked = extractor(features)
        for layer, layer_gates in enumerate(gates):
            nodes.remove(layer, (layer_gates == 0).nonzero().flatten().tolist())

        torch.testing.assert_close(extractor(features), masked, atol=1e-5, rtol=0)
        assert (masked - whole).abs().max() > 0.05
        assert sum(map(torch.numel, extractor.parameters())) < 0.7 * parameters
        assert masked.shape == (5, 896)
        assert int(masked.any(dim=0).sum()) == int(gates[-1].sum())

    restored = Extractor(ARCHITECTURES[name], extractor.state_dict()).eval()
    assert torch.equal(restored(features), extractor(features))


def test_channels_tied_by_a_residual_addition_are_one_node():
    assert Nodes(Extractor(ARCHITECTURES["residual"])).widths == [16, 16, 96, 96, 24, 896]


def test_integrated_gradients_finds_the_node_that_matters_and_accounts_for_all_the_gain():
    def success(gates):
        return torch.tanh(gates @ torch.tensor([0.1, 2.0, -0.3]))

    scores = integrated_gradients(success, torch.ones(3), steps=8)
    assert scores.argsort().tolist() == [2, 0, 1]
    assert float(scores.sum()) == pytest.approx(float(success(torch.ones(3))), abs=1e-4)


def exact_shapley(game, players):
    values = torch.zeros(players)
    for order in permutations(range(players)):
        gates = torch.zeros(players)
        for player in order:
            before = float(game(gates))
            gates[player] = 1
            values[player] += float(game(gates)) - before
    return values / math.factorial(players)


PRODUCTS = {
    "a sum": lambda g: 0.1 * g[0] + 2 * g[1] - 0.3 * g[2],
    "a * b + c": lambda g: g[0] * g[1] + g[2],
    "overlapping products": lambda g: g[0] * g[1] * g[2] - 0.5 * g[1] * g[3] + 0.3 * g[0],
    "a or b": lambda g: 1 - (1 - g[0]) * (1 - g[1]),
}
CURVED = {
    "a square": lambda g: g[0] ** 2 * g[1] + g[2] ** 3,
    "a majority": lambda g: (g[0] + g[1] + g[2] - 1.5).relu().clamp(max=0.5) * 2,
}


@pytest.mark.parametrize(
    ("name", "width"), [*((name, 4) for name in PRODUCTS | CURVED), *((name, 40) for name in PRODUCTS)]
)
def test_shap_gives_the_exact_shapley_values_of_small_games(name, width):
    game = (PRODUCTS | CURVED)[name]
    scores = shap(game, torch.ones(width), samples=500)
    torch.testing.assert_close(scores[:4], exact_shapley(game, 4), atol=0.04, rtol=0)
    assert not scores[4:].any()


def test_shap_in_a_wide_layer_of_a_network_agrees_with_sampled_permutations():
    hidden, reader = torch.rand(16, 64), torch.nn.Linear(64, 32).requires_grad_(False)

    def success(gates):
        return -reader(hidden * gates[..., None, :]).relu().logsumexp(dim=-1).mean(dim=-1)

    orders = [torch.randperm(64) for _ in range(60)]
    gains = [success((order < torch.arange(65)[:, None]).float()).diff()[order] for order in orders]
    wanted = torch.stack(gains).mean(dim=0)
    assert (shap(success, torch.ones(64), samples=60) - wanted).norm() < 0.2 * wanted.norm()


def test_nodes_are_compared_within_their_layers_and_no_layer_falls_below_its_floor():
    scores = [torch.tensor([100.0, 110.0, 90.0]), torch.tensor([0.1, 0.9, 0.1, 0.8])]
    assert choose_nodes(scores, floors=[2, 2], count=2) == [[], [1, 3]]
    assert choose_nodes(scores, floors=[2, 3], count=3) == [[1], [1]]
