"""Write a named model's network as it is before pruning, with random weights. Only its cost is of use."""

import sys
from pathlib import Path

import torch

from privsdk._core.model import content_hash, load_model
from privsdk_export.nets.extractor import Extractor
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.nets.released import ReleasedGraph
from privsdk_export.nets.sealed import Sealed
from privsdk_export.settings.backbone_card import NEWEST, find_backbone
from privsdk_export.settings.recipe import read_recipe
from privsdk_export.training.backbone.folder import load_speech_check
from privsdk_export.training.onnx_export import round_to_half, to_onnx

_RECIPES = {"paper": "paper.toml", "default": "sealed.toml"}


def write_unpruned(folder: Path, name: str = "paper") -> None:
    model, recipe = (
        load_model(name),
        read_recipe(Path(__file__).parents[1] / "export/recipes" / _RECIPES[name]),
    )
    extractor = Extractor(recipe.extractor)
    round_to_half(extractor)
    network = ReleasedGraph(
        FRONT_ENDS[recipe.extractor.front_end](),
        Sealed(extractor, recipe.sealing) if recipe.sealing else extractor,
        load_speech_check(find_backbone(NEWEST)),
    )
    graph = to_onnx(network, torch.randn(2, 3200), "samples", dict.fromkeys(network.outputs, True))
    head = (model.folder / "head.onnx").read_bytes()
    changes = {"id": "unpruned", "hash": content_hash(graph, head, model.card.detector), "audit": []}
    (folder / "extractor.onnx").write_bytes(graph)
    (folder / "head.onnx").write_bytes(head)
    (folder / "model.json").write_text(model.card.model_copy(update=changes).model_dump_json())


if __name__ == "__main__":
    write_unpruned(Path(sys.argv[1]))
