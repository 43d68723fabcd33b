"""`privsdk mobile`."""

from pathlib import Path
from typing import Annotated

import typer

from privsdk._commands.info import MODELS, find_folder
from privsdk._core.errors import PrivsdkError
from privsdk._core.terminal import say


def mobile(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help=MODELS)],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FOLDER",
            help="Of several models, each gets a folder in it.",
            readable=False,
        ),
    ],
) -> None:
    """Convert models for a minimal build of ONNX Runtime."""
    from privsdk._mobile.conversion import OPERATORS_FILE, convert
    from privsdk._mobile.originals import read_original

    originals = [read_original(folder) for folder in dict.fromkeys(map(find_folder, models))]
    if len({original.id.casefold() for original in originals}) < len(originals):
        raise PrivsdkError("two of these models have the same id; convert each to a folder of its own")
    for written in convert(originals, output):
        say(f"{written.path}: {written.ort_bytes / 1e3:.0f} kB, from {written.onnx_bytes / 1e3:.0f} kB")
    say(f"Each gives its original's known answers. Build the runtime from {output / OPERATORS_FILE}.")
