"""What several commands take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from privsdk_export.settings.recipe import Recipe, read_recipe

RecipeFile = Annotated[Path, typer.Argument(metavar="RECIPE.toml", help="The corpora and the settings.")]
Output = Annotated[
    Path, typer.Option("--output", "-o", metavar="FOLDER", help="For the results and the cache.")
]
DataFolder = Annotated[
    Path | None, typer.Option(metavar="FOLDER", help="Find the manifests from here, not from the recipe.")
]
Address = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Run on this Ray cluster, not on this machine alone.")
]
Jobs = Annotated[int, typer.Option(min=1, max=256, help="Workers on this machine. Each holds all the data.")]


class Part(StrEnum):
    test = "test"
    validation = "validation"


def read_for_workers(recipe: Path, data: Path | None) -> Recipe:
    """Workers start in other folders, so every path is absolute."""
    return read_recipe(recipe.absolute(), data and data.absolute())
