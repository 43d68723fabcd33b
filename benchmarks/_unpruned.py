"""Write the backbone as a model folder: the shape of `paper-2` before pruning. Only its cost is of use."""

import sys
from pathlib import Path

import torch

from privsdk._core.model import content_hash, load_model
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.settings.backbone_card import NEWEST, find_backbone
from privsdk_export.training.backbone.folder import load_backbone
from privsdk_export.training.onnx_export import to_onnx


def write_unpruned(folder: Path) -> None:
    paper, extractor = load_model("paper-2"), load_backbone(find_backbone(NEWEST))
    network = torch.nn.Sequential(FRONT_ENDS[extractor.architecture.front_end](), extractor)
    graph = to_onnx(network, torch.randn(2, 3200), "samples", {"vectors": True})
    head = (paper.folder / "head.onnx").read_bytes()
    changes = {"id": "unpruned", "hash": content_hash(graph, head, paper.card.detector), "audit": []}
    (folder / "extractor.onnx").write_bytes(graph)
    (folder / "head.onnx").write_bytes(head)
    (folder / "model.json").write_text(paper.card.model_copy(update=changes).model_dump_json())


if __name__ == "__main__":
    write_unpruned(Path(sys.argv[1]))
