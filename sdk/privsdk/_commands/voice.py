"""`privsdk voice`."""

from pathlib import Path
from typing import Annotated

import typer

from privsdk._audio.inputs import is_audio, is_folder, walk
from privsdk._commands.audio_options import Channel, Track
from privsdk._core.errors import PrivsdkError
from privsdk._core.files import check_output
from privsdk._core.terminal import say
from privsdk._voice.enrolment import VOICE_FILE, Voice


def voice(
    inputs: Annotated[
        list[Path], typer.Argument(help="Audio files or folders, of one person alone.", readable=False)
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The voice to write.", readable=False)
    ],
    track: Track = None,
    channel: Channel = None,
) -> None:
    """Learn one person's voice from about 30 s of talk, for --voice."""
    found = (filter(is_audio, walk(given)) if is_folder(given) else [given] for given in inputs)
    if not (files := list(dict.fromkeys(path for paths in found for path in paths))):
        raise PrivsdkError(f"{inputs[0]}: holds no audio files; check the path")
    check_output(output, files, VOICE_FILE)
    enrolled = Voice.enrol(files, track=track, channel=channel)
    enrolled.save(output)
    say(
        f"{output}: a voice from {enrolled.seconds:.0f} s of speech. It identifies a person; do not share it."
    )
