"""`privsdk tune`."""

import math
from typing import Annotated

import typer

from privsdk._core import PrivsdkError
from privsdk_export.commands.options import Address, DataFolder, Jobs, Output, RecipeFile, read_for_workers
from privsdk_export.data.outputs import check_folder


def tune(
    recipe: RecipeFile,
    output: Output,
    data: DataFolder = None,
    address: Address = None,
    jobs: Jobs = 1,
    trials: Annotated[
        int, typer.Option(min=1, max=10_000, help="Candidates, the recipe itself included.")
    ] = 32,
) -> None:
    """Search for networks and learning rates, and write a recipe. Run the same command again to resume."""
    settings, tuned = read_for_workers(recipe, data), output / "recipe.toml"
    if tuned.resolve() == recipe.resolve():
        raise PrivsdkError(f"{recipe}: the result would replace it; choose another output folder")
    check_folder(output, "tune")
    # Imported late, so that help and a faulty recipe do not wait for Ray, nor a wrong address for torch.
    from privsdk_export.jobs.cluster import connect, require_listener

    if address:
        require_listener(address)
    from privsdk_export.data.split import write_split
    from privsdk_export.jobs.progress import show_progress
    from privsdk_export.jobs.runner import run_stages
    from privsdk_export.training.catalogue import read_catalogue
    from privsdk_export.training.dataset import plan_dataset
    from privsdk_export.tune.outputs import write_candidates, write_recipe
    from privsdk_export.tune.search import search

    entries, split = read_catalogue(settings)
    write_split(split, output / "split.csv")
    cache = output.absolute() / "cache"
    cache.mkdir(exist_ok=True)
    dataset = plan_dataset(settings, entries, cache, search.__module__)
    with connect(address, jobs), show_progress() as report:
        run_stages({"reading audio": dataset.reading_trials()}, report)
        candidates = search(dataset, trials, cache, report)
    write_candidates(candidates, settings, output / "trials.csv")
    best = min(candidates, key=lambda candidate: candidate.error)
    if math.isinf(best.error):
        raise PrivsdkError(f"{recipe}: every candidate diverged; lower its learning rates")
    write_recipe(recipe, settings, best.point, tuned)
    typer.echo(
        f"Validation error {best.error:.3f}, against {candidates[0].error:.3f} for the recipe as it was "
        f"and 3 for chance. Wrote {tuned}"
    )
