"""`privsdk dacs`. Each command imports what it needs, so that `encode` and `transcribe` run without torch."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from privsdk._audio import is_folder
from privsdk._core import PrivsdkError, count, say
from privsdk._vectors import Format, Job, format_of, plan_run
from privsdk_export.commands.options import DataFolder, Output, Part, RecipeFile
from privsdk_export.dacs.card import MAX_P

app = typer.Typer(
    help="Recognise speech while hiding a medical condition.", no_args_is_help=True, rich_markup_mode=None
)


_Item = TypeVar("_Item")
_Cache = Annotated[
    Path | None,
    typer.Option(metavar="FOLDER", help="Keep embeddings and stages here, for other runs to reuse."),
]
_Scored = Annotated[Part, typer.Option(help="The speakers to score. Choose settings on validation.")]
_Model = Annotated[Path, typer.Option(metavar="FOLDER", help="A folder that `privsdk dacs train` wrote.")]


@app.command()
def train(
    recipe: RecipeFile,
    output: Output,
    data: DataFolder = None,
    cache: _Cache = None,
    part: _Scored = Part.test,
) -> None:
    """Train the recipe's `deploy` protection, measure it and export it. Run it again to resume."""
    from privsdk_export.dacs.recipe import read_recipe

    settings = read_recipe(recipe, data)
    from privsdk_export.dacs import pipeline

    card = pipeline.train(settings, output, cache, part.value)
    say(card.privacy)
    say(f"Wrote {card.id} to {output}, with report.html.")


@app.command()
def compare(
    recipe: RecipeFile,
    output: Output,
    data: DataFolder = None,
    cache: _Cache = None,
    part: _Scored = Part.test,
) -> None:
    """Train and measure every protection of a recipe. Run it again to resume."""
    from privsdk_export.dacs.recipe import read_recipe

    settings = read_recipe(recipe, data)
    from privsdk_export.dacs import pipeline, report

    for line in report.markdown(pipeline.compare(settings, output, cache, part.value)).splitlines():
        say(line)
    say(f"Wrote {output / 'report.html'}.")


@app.command()
def encode(
    inputs: Annotated[list[Path], typer.Argument(help="Audio files or folders.", readable=False)],
    model: _Model,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="An .npz file, or a folder for STEM.dacs.npz.")
    ] = Path(),
    p: Annotated[
        int | None,
        typer.Option(
            "--p",
            "-P",
            min=-MAX_P,
            max=MAX_P,
            help="Switch off this % of the nodes left on; if negative, on.",
        ),
    ] = None,
    int8: Annotated[bool, typer.Option("--int8", help="Use the smaller encoder.")] = False,
    sample: Annotated[bool, typer.Option("--sample", help="Draw Gumbel noise, as in training.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Replace other embeddings of the same name.")
    ] = False,
) -> None:
    """Turn recordings into protected embeddings."""
    named = format_of(output)
    if named and (named != Format.npz or len(inputs) > 1 or is_folder(inputs[0])):
        raise typer.BadParameter("give a folder, or for one input file an .npz file", param_hint="-o")
    from privsdk_export.dacs.device import Device

    jobs = plan_run(inputs, output, Format.npz).jobs
    device = Device(model, p=p, int8=int8, sample=sample)

    def encode_one(job: Job) -> None:
        target = job.output if named else job.output.with_suffix(".dacs.npz")
        frames, seconds, warnings = device.encode_file(job.input, target, force=force)
        say(f"{target}: {count(frames, 'frame')}, {seconds:.1f} s heard, model {device.card.id}")
        for warning in warnings:
            say(f"warning: {job.input}: {warning}", err=True)

    _for_each(jobs, encode_one)


@app.command()
def transcribe(
    inputs: Annotated[list[Path], typer.Argument(help="Files that `encode` wrote.", readable=False)],
    model: _Model,
) -> None:
    """Print the text of protected embeddings, one line for each file."""
    from privsdk_export.dacs.server import Server

    server = Server(model)
    _for_each(inputs, lambda path: say((f"{path}: " if len(inputs) > 1 else "") + server.transcribe(path)))


def _for_each(items: Iterable[_Item], action: Callable[[_Item], None]) -> None:
    """One bad file does not stop the others."""
    failed = False
    for item in items:
        try:
            action(item)
        except PrivsdkError as error:
            say(f"error: {error}", err=True)
            failed = True
    if failed:
        raise typer.Exit(1)
