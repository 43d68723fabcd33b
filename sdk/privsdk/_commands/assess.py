"""`privsdk assess`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from privsdk._core.model import former_default, load_model
from privsdk._core.terminal import count, say
from privsdk._extract import assessment
from privsdk._extract.formats import read_features


def assess(
    file: Annotated[Path, typer.Argument(help="A file that `privsdk extract` wrote.", readable=False)],
    model: Annotated[str, typer.Option(help="The model that wrote it: a name, id or folder.")] = "default",
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Score one recording's vectors. The score is not a diagnosis."""
    features = read_features(file)
    loaded = former_default(model, features.meta.model_id) or load_model(model)
    result = assessment.assess(features, loaded, str(file))
    if as_json:
        say(json.dumps(asdict(result)))
        return
    windows = count(result.windows, "window")
    if result.score is None:
        say(f"{file}: {result.reason}: {windows}, and {result.model_id} needs {result.min_windows}")
    else:
        say(
            f"{file}: {result.condition} score {result.score:.2f}, "
            f"{'flagged' if result.flagged else 'not flagged'} "
            f"(threshold {result.threshold:.2f}, {windows}, model {result.model_id})"
        )
    say(result.notice)
    for warning in result.warnings:
        say(f"warning: {file}: {warning}", err=True)
