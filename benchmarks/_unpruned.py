"""Write the `paper` model's network as it is before pruning. It is untrained: only its cost is real."""

import sys
from pathlib import Path

import torch

from privsdk._core.model import content_hash, load_model
from privsdk_export.nets.extractor import Extractor
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.settings.recipe import read_recipe
from privsdk_export.training.onnx_export import to_onnx
from privsdk_export.training.pruning.nodes import Nodes


def write_unpruned(folder: Path, *, shrink: bool = False) -> None:
    """`shrink` cuts it to the widths of `paper`, whose own file has an older and slower front end."""
    paper = load_model("paper")
    architecture = read_recipe(Path(__file__).parents[1] / "export/recipes/paper.toml").extractor
    torch.manual_seed(0)
    extractor = Extractor(architecture)
    # The exporter would store equal tensors once, which a trained model has none of.
    for values in extractor.state_dict().values():
        if values.is_floating_point():
            values += 0.01 * torch.rand_like(values)
    if shrink:
        nodes = Nodes(extractor)
        for layer, kept in enumerate(paper.card.training.model_dump()["figures"]["pruned"]["widths"]):
            nodes.remove(layer, range(kept, nodes.widths[layer]))
    network = torch.nn.Sequential(FRONT_ENDS[architecture.front_end](), extractor)
    graph = to_onnx(network, torch.randn(2, 3200), "samples", {"vectors": True})
    head = (paper.folder / "head.onnx").read_bytes()
    changes = {"id": "unpruned", "hash": content_hash(graph, head, paper.card.detector), "audit": []}
    (folder / "extractor.onnx").write_bytes(graph)
    (folder / "head.onnx").write_bytes(head)
    (folder / "model.json").write_text(paper.card.model_copy(update=changes).model_dump_json())


if __name__ == "__main__":
    write_unpruned(Path(sys.argv[1]))
