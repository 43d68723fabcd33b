"""`privsdk adapt`."""

from pathlib import Path
from typing import Annotated

import typer

from privsdk._core import count, say
from privsdk_export.commands.wrote import last_line


def adapt(
    manifest: Annotated[
        Path,
        typer.Argument(
            metavar="MANIFEST.csv", help="With path, speaker, and a label or ratings; best also age and sex."
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="The model folder to make.")
    ],
    positive: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="The label of the condition. Other labels are controls."),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="In place of --positive: a column of ratings to follow."),
    ] = None,
    flag_from: Annotated[
        float | None,
        typer.Option(
            metavar="RATING", help="Where the condition begins in --target.", show_default="the median"
        ),
    ] = None,
    seal: Annotated[
        bool, typer.Option(help="Narrow the vectors to two bits a window. Without that, they count as audio.")
    ] = True,
) -> None:
    """Make a model for your own condition from one manifest."""
    if (positive is None) == (target is None) or (positive is not None and flag_from is not None):
        raise typer.BadParameter("give --positive, or else --target and any --flag-from")
    # Imported late, so that help does not wait for torch.
    from privsdk_export.jobs import progress
    from privsdk_export.training import adaptation, own_recordings

    if target is None:
        own = own_recordings.with_labels(manifest, str(positive))
    else:
        own = own_recordings.with_ratings(manifest, target, flag_from)
    with progress.show_progress() as report:
        result = adaptation.adapt(own, output, report, sealed=seal)
    if own.left_out:
        say(own.left_out)
    if result.without_speech:
        say(f"Recordings left out because they hold no speech: {result.without_speech}")
    figure = result.figure[0].upper() + result.figure[1:]
    say(f"{figure} on {count(result.speakers, 'speaker')}, with its 95% interval:")
    for name, found in result.agreements.items():
        title = "the model, in five folds" if name == "model" else f"{name} alone"
        say("  {:<26}{:.2f} ({:.2f} to {:.2f})".format(title, *found.with_ends))
    for warning in result.warnings:
        say(f"warning: {warning}", err=True)
    say(last_line(result.card, output))
