"""`privsdk compare`."""

from typing import Annotated

import typer

from privsdk_export.commands.options import Address, DataFolder, Jobs, Output, RecipeFile, read_for_workers
from privsdk_export.data.outputs import check_folder
from privsdk_export.settings.recipe import Recipe


def compare(
    recipe: RecipeFile,
    output: Output,
    data: DataFolder = None,
    address: Address = None,
    jobs: Jobs = 1,
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Take a few steps of each stage, to find faults early.")
    ] = False,
) -> None:
    """Compare pruning with its baselines over five folds. Run the same command again to resume."""
    settings = read_for_workers(recipe, data)
    check_folder(output, "compare")
    # Imported late, so that help and a faulty recipe do not wait for Ray, nor a wrong address for torch.
    from privsdk_export.jobs.cluster import require_listener

    if address:
        require_listener(address)
    from privsdk_export.compare import claims, report, results
    from privsdk_export.compare.experiment import Experiment
    from privsdk_export.data.split import write_split
    from privsdk_export.jobs import runner
    from privsdk_export.jobs.progress import show_progress

    effort = "rehearsal" if rehearse else settings.comparison.effort
    settings = _for_rehearsal(settings) if rehearse else settings
    experiment = Experiment(settings, data and data.absolute(), output.absolute() / "cache", effort)
    write_split(experiment.split, output / "split.csv")
    with show_progress() as progress:
        runner.run_locally_or_on(address, jobs, experiment.stages, progress)
    found = results.collect(experiment)
    findings = claims.judge(found.rows)
    page = report.write_outputs(experiment, found, findings, output)
    for finding in [] if rehearse else findings:
        typer.echo(f"{finding.verdict}: {finding.claim}")
    typer.echo(f"{'Rehearsed' if rehearse else 'Compared'} {len(found.rows)} settings. Report: {page}")


def _for_rehearsal(recipe: Recipe) -> Recipe:
    """Keep the data, the networks and every method, each at one setting and for the fewest steps."""
    comparison = recipe.comparison
    least = {
        "pretraining": {"max_epochs": 1, "steps_per_epoch": 1, "batch_windows": 16},
        "pruning": {
            "nodes_per_round": 2**20,
            "adaptation_steps": 1,
            "last_adaptation_steps": None,
            "integration_steps": 2,
            "shap_samples": 1,
        },
        "comparison": {
            "shares": comparison.shares[-1:],
            "attacked_shares": None,
            "pruning": [arm.model_copy(update={"up_to": None}) for arm in comparison.pruning],
            "seeds": 1,
            "minimax_weights": comparison.minimax_weights[-1:],
            "epsilons": comparison.epsilons[-1:],
        },
    }
    return recipe.model_copy(
        update={table: getattr(recipe, table).model_copy(update=keys) for table, keys in least.items()}
    )
