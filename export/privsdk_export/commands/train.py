"""`privsdk train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from privsdk._core import load_model
from privsdk_export import api
from privsdk_export.commands.options import DataFolder, RecipeFile
from privsdk_export.commands.wrote import last_line
from privsdk_export.settings.files import read_toml
from privsdk_export.settings.measures import MeasuresRecipe, read_measures_recipe

_HEAD_FIGURES = {
    "health_auc": "health AUC",
    "out_of_fold_health_auc": "out-of-fold health AUC",
    "rank_correlation": "rank correlation",
    "out_of_fold_rank_correlation": "out-of-fold rank correlation",
    "speaker_eer": "speaker EER",
    "word_loss": "word loss",
    "word_loss_shuffled": "on shuffled windows",
}


def train(
    recipe: RecipeFile,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="The model folder to make.")
    ],
    data: DataFolder = None,
    checkpoints: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Keep checkpoints here, for other recipes to reuse.")
    ] = None,
) -> None:
    """Train, prune, seal and export a model. Run the same command again to resume."""
    if read_toml(recipe).get("kind") == "measures":
        _build_measures(read_measures_recipe(recipe, data), output, checkpoints)
        return
    trained = api.train(recipe, output, data=data, checkpoints=checkpoints)
    if trained.without_speech:
        typer.echo(f"Recordings left out because they hold no speech: {trained.without_speech}")
    for stage, figures in trained.figures.items():
        if isinstance(figures, dict):
            typer.echo(f"{stage}, on held-out speakers: {_describe(figures)}")
    typer.echo(last_line(load_model(output).card, output))


def _build_measures(recipe: MeasuresRecipe, output: Path, checkpoints: Path | None) -> None:
    from privsdk_export.jobs import progress
    from privsdk_export.training.measures.pipeline import build_measures

    with progress.show_progress() as report:
        typer.echo(f"Wrote {build_measures(recipe, output, checkpoints, report).id} to {output}.")


def _describe(stage: Any) -> str:
    figures = stage | stage["test"]
    heads = [f"{title} {figures[name]:.3f}" for name, title in _HEAD_FIGURES.items() if name in figures]
    size = [f"{stage['parameters']:,} parameters"] if "parameters" in stage else []
    return ", ".join(size + heads) or "not measured, as the test speakers lack a label"
