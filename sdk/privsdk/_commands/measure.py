"""`privsdk measure`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from privsdk._change.measure_table import list_recordings, measure_all, write_measures
from privsdk._commands.audio_options import Channel, Track, VoiceFile
from privsdk._core.errors import PrivsdkError
from privsdk._core.files import FileKind, check_output
from privsdk._core.terminal import count, say, with_progress
from privsdk._core.workers import MAX_PROCESSES
from privsdk._voice.enrolment import Voice, checked_by

# A table of change, or one that someone added columns to, goes on after these.
_TABLE = FileKind("a table of measures", rb"[^\n]*,measured_with(,others_share)?\r?\n")


class TaskChoice(StrEnum):
    reading = "reading"
    speech = "speech"
    vowel = "vowel"


def measure(
    inputs: Annotated[list[Path], typer.Argument(help="Audio files, folders or manifests.", readable=False)],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="TABLE.csv", help="The table to write.", readable=False)
    ],
    task: Annotated[
        TaskChoice,
        typer.Option(help="What was recorded, unless a manifest's task column says.", case_sensitive=False),
    ] = TaskChoice.speech,
    jobs: Annotated[int, typer.Option(min=1, max=MAX_PROCESSES, help="Files to work on at once.")] = 1,
    track: Track = None,
    channel: Channel = None,
    voice_file: VoiceFile = None,
) -> None:
    """Measure pitch, voice quality, rate and pauses: one row a recording."""
    voice = Voice.load(voice_file) if voice_file else None
    with_voice = bool(checked_by(voice))
    listing = list_recordings(inputs, task.value, track, channel)
    recordings = [entry.recording for entry in listing.entries]
    paths = [each.path for each in recordings if not isinstance(each, PrivsdkError)]
    check_output(output, [*inputs, *paths, *filter(None, [voice_file])], _TABLE)
    for warning in listing.warnings:
        say(f"warning: {warning}", err=True)
    results, failed, unusable = {}, 0, 0
    for index, result in with_progress(
        measure_all(listing.entries, jobs, voice), len(recordings), "Measuring"
    ):
        results[index] = result
        if isinstance(result, PrivsdkError):
            failed += 1
            say(f"error: {result}", err=True)
            continue
        unusable += bool(result.reason)
        for warning in result.warnings:
            say(f"warning: {listing.entries[index].cells['path']}: {warning}", err=True)
    write_measures(output, listing, [results[index] for index in range(len(results))], with_voice)
    say(
        f"{output}: {count(len(results), 'recording')}: {len(results) - failed - unusable} measured, "
        f"{unusable} without enough speech, {failed} failed"
    )
    if listing.ignored:
        say(f"Ignored {count(len(listing.ignored), 'file')} without audio, such as {listing.ignored[0]}")
    if failed:
        raise typer.Exit(1)
