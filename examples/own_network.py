"""Prune your own network, and export it as a model folder.

python export/recipes/make_small_corpus.py runs/small-data
python examples/own_network.py export/recipes/small.toml runs/small-data runs/own
"""

import sys

import torch
from torch import Tensor, nn

import privsdk_export


class Network(nn.Module):
    """From windows of 200 ms, `[batch, 3200]`, to `[batch, 896]`."""

    def __init__(self) -> None:
        super().__init__()
        self.filters = nn.Conv1d(1, 32, kernel_size=128, stride=64, bias=False)
        self.hidden = nn.Sequential(nn.BatchNorm1d(32), nn.Conv1d(32, 64, 5, stride=2), nn.ReLU())
        self.output = nn.Linear(64, 896)

    def forward(self, windows: Tensor) -> Tensor:
        # The samples come at the level at which they were recorded.
        levelled = windows / (windows.std(dim=1, keepdim=True) + 1e-5)
        levels = torch.log(self.filters(levelled[:, None]).abs() + 0.01)
        return self.output(self.hidden(levels).mean(dim=2))


if __name__ == "__main__":
    recipe, data, folder = sys.argv[1:]
    torch.manual_seed(0)  # A stopped run resumes only from the same first weights.
    model = privsdk_export.train(recipe, folder, Network(), data=data)
    for stage in ("pretrained", "pruned"):
        print(stage, model.figures[stage]["widths"], f"{model.figures[stage]['parameters']:,} parameters")
