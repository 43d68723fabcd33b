"""Training from Python. torch is imported late, so that help and a faulty recipe do not wait for it."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class TrainedModel:
    folder: Path
    """The model folder, for `privsdk.Extractor`, `privsdk extract` and `privsdk audit`."""
    figures: dict[str, Any]
    """As on its card: for each stage, the layers' widths and the results on held-out speakers."""
    without_speech: int
    """How many recordings were left out because they hold no speech."""


def train(
    recipe: str | PathLike[str],
    folder: str | PathLike[str],
    network: "nn.Module | None" = None,
    *,
    data: str | PathLike[str] | None = None,
    checkpoints: str | PathLike[str] | None = None,
    partly: bool = False,
) -> TrainedModel:
    """Pretrain, prune, shrink and export a network, and seal it if the recipe says so.

    Args:
        recipe: A TOML file.
        folder: The model folder to make.
        network: Takes `[batch, 3200]` samples at 16 kHz, between -1 and 1, and returns `[batch, 896]`.
            A copy is trained, in place of the network in the recipe's `[extractor]`.
        data: The folder that holds the recipe's manifests, if not its own.
        checkpoints: A folder in which to keep checkpoints for other runs.
        partly: Leave whole the layers that cannot be shrunk, in place of refusing the network.

    Raises:
        privsdk.PrivsdkError: With one line on what is wrong. A network is checked before any audio is read.
    """
    from privsdk_export.settings.recipe import read_recipe

    settings = read_recipe(Path(recipe), None if data is None else Path(data))
    from privsdk_export.jobs.progress import show_progress
    from privsdk_export.training import pipeline
    from privsdk_export.training.own_network import adopt

    own = None if network is None else adopt(network, partly=partly)
    with show_progress() as report:
        kept = None if checkpoints is None else Path(checkpoints)
        card, without_speech = pipeline.train(settings, Path(folder), kept, report, own)
    return TrainedModel(Path(folder), card.training.figures, without_speech)
