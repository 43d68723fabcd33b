"""`privsdk adapt`."""

from pathlib import Path
from typing import Annotated

import typer

from privsdk._core import count, say


def adapt(
    manifest: Annotated[
        Path,
        typer.Argument(metavar="MANIFEST.csv", help="With path, speaker and label; best also age and sex."),
    ],
    positive: Annotated[
        str, typer.Option(metavar="LABEL", help="The label of the condition. All others are controls.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="The model folder to make.")
    ],
    seal: Annotated[bool, typer.Option("--seal", help="Narrow the vectors to two bits a window.")] = False,
) -> None:
    """Make a model for your own condition from one manifest."""
    # Imported late, so that help does not wait for torch.
    from privsdk_export.jobs import progress
    from privsdk_export.training import adaptation

    with progress.show_progress() as report:
        result = adaptation.adapt(manifest, positive, output, report, sealed=seal)
    if result.without_speech:
        say(f"Recordings left out because they hold no speech: {result.without_speech}")
    say(f"AUC on {count(result.speakers, 'speaker')}, with its 95% interval:")
    for name, auc in result.aucs.items():
        title = "the model, in five folds" if name == "model" else f"{name} alone"
        say("  {:<26}{:.2f} ({:.2f} to {:.2f})".format(title, *auc.with_ends))
    for warning in result.warnings:
        say(f"warning: {warning}", err=True)
    say(f"Wrote {result.card.id} to {output}. Measure what it gives away with `privsdk audit`.")
