"""`privsdk measure`."""

from pathlib import Path
from typing import Annotated

import typer

from privsdk._change.contours import TEXTGRID
from privsdk._change.measure_table import Measuring, name_textgrids
from privsdk._commands.audio_options import Channel, Jobs, Track, VoiceFile
from privsdk._commands.tables import list_inputs, write_all
from privsdk._core.files import check_output
from privsdk._core.measures import DEFAULT_KIND, open_measures
from privsdk._core.terminal import say
from privsdk._voice.enrolment import Voice


def measure(
    inputs: Annotated[list[Path], typer.Argument(help="Audio files, folders or manifests.", readable=False)],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="TABLE.csv", help="The table to write.", readable=False)
    ],
    task: Annotated[
        str,
        typer.Option(
            metavar="KIND",
            help="What was recorded, such as reading or vowel, unless a manifest's task column says. "
            "`privsdk info measures` lists the kinds.",
        ),
    ] = DEFAULT_KIND,
    measures: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="Older measures, to continue a table; or a folder. Otherwise the newest."
        ),
    ] = None,
    textgrids: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="Also write each row's pitch, level, pauses and syllables for Praat.",
            readable=False,
        ),
    ] = None,
    jobs: Jobs = 1,
    track: Track = None,
    channel: Channel = None,
    voice_file: VoiceFile = None,
) -> None:
    """Measure pitch, voice quality, rate and pauses: one row a recording."""
    if task.lower() not in (kinds := open_measures(measures).card.kinds):
        raise typer.BadParameter(f"{task!r} is not one of: {', '.join(kinds)}", param_hint="--task")
    voice = Voice.load(voice_file) if voice_file else None
    measuring = Measuring(measures, task.lower(), voice, textgrids=textgrids is not None)
    listing = list_inputs(measuring, inputs, track, channel)
    for path in name_textgrids(listing.entries, textgrids) if textgrids else []:
        check_output(path, [output], TEXTGRID)
    for doubt in dict.fromkeys(filter(None, map(measuring.doubt_of_task, listing.entries))):
        say(f"warning: {doubt}", err=True)
    if not write_all(measuring, listing, jobs, output, [*inputs, voice_file]):
        raise typer.Exit(1)
