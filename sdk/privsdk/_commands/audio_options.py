"""Options of the commands that read audio files."""

from pathlib import Path
from typing import Annotated

import typer

from privsdk._core.workers import MAX_PROCESSES

Jobs = Annotated[int, typer.Option(min=1, max=MAX_PROCESSES, help="Files to work on at once.")]
Track = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="The audio track to read, from 1. Otherwise the file's default."),
]
Channel = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help="Read one channel: 1 is left, 2 is right. Otherwise all are mixed."
    ),
]
VoiceFile = Annotated[
    Path | None,
    typer.Option(
        "--voice", metavar="FILE", help="Keep only this person's speech; see `privsdk voice`.", readable=False
    ),
]
