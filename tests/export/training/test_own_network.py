"""`privsdk_export.train` on networks that the lab has never seen."""

import json
import runpy
import sys
from copy import deepcopy
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import privsdk_export
from privsdk import Extractor, PrivsdkError
from privsdk._commands.main import main
from privsdk_export.nets.own import Samples
from privsdk_export.training import pipeline
from privsdk_export.training.nodes import Nodes
from privsdk_export.training.own_network import adopt, identity

BRIEF = """
[pretraining]
max_epochs = 1
steps_per_epoch = 4
batch_windows = 16
[pruning]
nodes_per_round = 150
adaptation_steps = 2
integration_steps = 2
"""


class Net(nn.Module):
    """Named layers, and a function of them and the windows."""

    def __init__(self, compute, **layers):
        super().__init__()
        self.compute = compute
        for name, layer in layers.items():
            self.add_module(name, layer)

    def forward(self, windows):
        return self.compute(self, windows)


def filters(width=12):
    return nn.Sequential(nn.Unflatten(1, (1, 3200)), nn.Conv1d(1, width, 200, 200), nn.ReLU())


def perceptron(*last):
    return nn.Sequential(nn.Linear(3200, 20), nn.ReLU(), nn.Linear(20, 896), *last)


def residual():
    def compute(net, windows):
        frames = net.stem(windows)
        frames = frames + net.block(frames) * net.excite(frames.mean(dim=2))[:, :, None]
        return net.out(frames.flatten(1))

    block = [nn.Conv1d(12, 24, 1), nn.Conv1d(24, 24, 3, padding=1, groups=24), nn.BatchNorm1d(24), nn.GELU()]
    return Net(
        compute,
        stem=filters(),
        block=nn.Sequential(*block, nn.Conv1d(24, 12, 1)),
        excite=nn.Sequential(nn.Linear(12, 4), nn.Tanh(), nn.Linear(4, 12), nn.Sigmoid()),
        out=nn.Linear(12 * 16, 896),
    )


def branches():
    def compute(net, windows):
        frames = torch.cat([net.short(windows), net.long(windows)], dim=1)
        return torch.cat([net.mean(frames.mean(dim=2)), net.peak(frames.amax(dim=2))], dim=1)

    return Net(compute, short=filters(8), long=filters(6), mean=nn.Linear(14, 800), peak=nn.Linear(14, 96))


def normalised():
    layers = nn.Sequential(nn.Linear(12, 10), nn.LayerNorm(10), nn.ReLU(), nn.Linear(10, 896))
    return Net(
        lambda net, x: functional.normalize(net.layers(net.stem(x).transpose(1, 2)).mean(dim=1)),
        stem=filters(),
        layers=layers,
    )


def weighted():
    def compute(net, windows):
        frames = net.stem(windows)
        return net.out((frames * net.weigh(frames).softmax(dim=2)).sum(dim=2))

    return Net(compute, weigh=nn.Conv1d(12, 1, 1), stem=filters(), out=nn.Linear(12, 896))


def recurrent():
    return Net(
        lambda net, x: net.out(net.gru(net.stem(x[:, None]).transpose(1, 2))[0][:, -1]),
        stem=nn.Conv1d(1, 12, 200, 200),
        gru=nn.GRU(12, 8, batch_first=True),
        out=nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 896)),
    )


def around(compute):
    return lambda: Net(compute, stem=filters(), out=nn.Linear(12 * 16, 896))


SHRINKABLE = {
    "perceptron": (partial(perceptron, nn.BatchNorm1d(896), nn.Tanh()), [20, 896]),
    "flattened convolution": (lambda: nn.Sequential(filters(56), nn.Flatten()), [56]),
    "residual": (residual, [12, 24, 4, 896]),
    "branches": (branches, [8, 6, 800, 96]),
    "weighted pooling": (weighted, [12, 896]),
    "layer norm": (normalised, [12, 10, 896]),
}
REFUSED = {
    "a class": (lambda: nn.Linear, "instance of torch.nn.Module"),
    "another input": (lambda: nn.Conv1d(1, 896, 3200), r"fails on \[7, 3200\] .*must take \[batch, 3200\]"),
    "another output": (lambda: nn.Linear(3200, 128), r"returns \[7, 128\]"),
    "two outputs": (lambda: nn.GRU(3200, 4), "returns a tuple"),
    "no weights": (lambda: nn.AdaptiveAvgPool1d(896), "no convolution or linear layer"),
    "NaN": (around(lambda net, x: net.out(net.stem(x / x.std(1, keepdim=True)).flatten(1))), "NaN"),
    "mixes windows": (around(lambda net, x: net.out(net.stem(x / x.std()).flatten(1))), "rest of its batch"),
    "GRU": (recurrent, r"cannot shrink the layer 'gru' \(no GRU can be\), nor 1 more; .*partly=True"),
    "a fixed width": (around(lambda net, x: net.out(net.stem(x).reshape(len(x), 192))), "'stem.1'.*shape"),
    "frames first": (
        around(lambda net, x: net.out(net.stem(x).transpose(1, 2).flatten(1))),
        "'stem.1'.*loses track of the channels",
    ),
    "not in ONNX": (around(lambda net, x: net.out(net.stem(torch.i0(x)).flatten(1))), "exported to ONNX"),
}


@pytest.fixture
def recipe(recipes, tmp_path):
    def write(top="", tables=""):
        (tmp_path / "recipe.toml").write_text(f"extends = '{recipes / 'small.toml'}'\n{top}\n{BRIEF}{tables}")
        return tmp_path / "recipe.toml"

    return write


@pytest.mark.parametrize("name", SHRINKABLE)
@torch.no_grad()
def test_a_network_shrinks_to_what_it_computes_with_those_nodes_silenced(name):
    make, widths = SHRINKABLE[name]
    extractor, features = adopt(make(), partly=False), Samples()(torch.randn(4, 3200))
    unpruned, nodes = deepcopy(extractor), Nodes(extractor)
    assert nodes.widths == widths
    for layer, width in enumerate(widths):
        gates, before = (torch.randperm(width) >= width // 3).float(), extractor(features)
        with nodes.gated(layer, gates):
            silenced = extractor(features)
        nodes.remove(layer, (gates == 0).nonzero().flatten().tolist())
        assert not torch.equal(silenced, before)
        if name != "layer norm":
            torch.testing.assert_close(extractor(features), silenced, atol=1e-5, rtol=0)
    assert nodes.widths == [width - width // 3 for width in widths]
    assert int(extractor(features).any(dim=0).sum()) <= len(extractor.positions) < 620

    Nodes(unpruned).shrink_to(extractor.state_dict())
    unpruned.load_state_dict(extractor.state_dict())
    assert torch.equal(unpruned(features), extractor(features))


@pytest.mark.parametrize("name", REFUSED)
def test_a_network_that_cannot_serve_gets_one_line_before_any_audio_is_read(name, recipe, tmp_path, capfd):
    make, cause = REFUSED[name]
    with pytest.raises(PrivsdkError, match=cause) as refusal:
        privsdk_export.train(recipe(), tmp_path / "model", make(), data=tmp_path / "absent")
    assert "\n" not in str(refusal.value)
    assert not "".join(capfd.readouterr())
    assert not (tmp_path / "model").exists()


def test_checkpoints_are_of_one_network():
    def of(seed, *last):
        torch.manual_seed(seed)
        return identity(adopt(perceptron(*last), partly=False))

    assert of(0) == of(0)
    assert len({of(0), of(1), of(0, nn.Tanh()), of(0, nn.Dropout(0.1))}) == 4


def test_the_example_gives_a_model_that_extract_and_audit_accept(
    recipe, recipes, small_data, tmp_path, capsys
):
    model, clinic = tmp_path / "own", small_data / "clinic"
    arguments = [recipes.parents[1] / "examples/own_network.py", recipe(), small_data, model]
    with patch.object(sys, "argv", list(map(str, arguments))):
        runpy.run_path(sys.argv[0], run_name="__main__")
    assert "pretrained [32, 64, 896]" in capsys.readouterr().out
    widths = json.loads((model / "model.json").read_text())["training"]["figures"]["pruned"]["widths"]
    assert sum(widths) == round(0.7 * 992)

    with pytest.raises(SystemExit, match="0"):
        main(["extract", str(next(clinic.rglob("*.flac"))), "--model", str(model), "-o", f"{model}.npz"])
    with np.load(f"{model}.npz") as arrays:
        assert arrays["vectors"].shape[1] == 896
        assert arrays["vectors"].any(axis=0).sum() == widths[-1]
    readers = str(small_data / "readers/manifest.csv")
    with pytest.raises(SystemExit, match="0"):
        main(["audit", str(model), "--manifest", readers, "--quick", "-o", str(tmp_path / "audit")])
    (audited, *_) = json.loads((tmp_path / "audit/audit.json").read_text())["feature_sets"]
    assert audited["name"] == "small-1"


def test_a_recurrent_network_is_pruned_in_part_and_sealed_and_resumes(recipe, small_data, tmp_path):
    network, file = recurrent(), recipe(tables="[sealing]\nrank = 2\n")
    given = deepcopy(network.state_dict())
    train = partial(privsdk_export.train, file, network=network, data=small_data, partly=True)
    with (
        patch.object(pipeline, "write_models", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        train(tmp_path / "model")
    with patch("privsdk_export.training.pruning.loop.score_nodes", side_effect=AssertionError):
        model = train(tmp_path / "model")

    assert model.figures["pretrained"]["widths"] == [16, 896]
    assert sum(model.figures["pruned"]["widths"]) == round(0.7 * 912)
    assert "gru, stem stayed whole" in json.loads((model.folder / "model.json").read_text())["method"]
    vectors = Extractor(model.folder).extract(next((small_data / "clinic").rglob("*.flac"))).vectors
    assert 1 <= np.linalg.matrix_rank(vectors, tol=1e-4) <= 2
    torch.testing.assert_close(network.state_dict(), given, atol=0, rtol=0)
