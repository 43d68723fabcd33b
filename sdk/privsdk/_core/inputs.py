"""Finding the recordings in a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from privsdk._core.errors import PrivsdkError

# In a folder, these are inputs even if they do not decode, so that a broken recording is reported.
AUDIO_SUFFIXES = frozenset(
    """.wav .wave .w64 .flac .mp3 .m4a .m4b .mp4 .aac .3gp .3gpp .amr .webm .mka .ogg .oga .opus
    .aif .aiff .aifc .caf .sph .wma .wv""".split()  # noqa: SIM905
)


def is_folder(path: Path) -> bool:
    """Unlike `Path.is_dir`, never raises: a path that cannot be examined is reported when it is read."""
    return os.path.isdir(path)  # noqa: PTH112


def walk(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield all files but hidden ones, following links to folders unless they form a loop."""
    if (real := folder.resolve()) in ancestors:
        return
    try:
        paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except OSError:
        yield folder  # It becomes a job that fails and says why, and the other jobs go on.
        return
    for path in paths:
        if is_folder(path):
            yield from walk(path, ancestors | {real})
        else:
            yield path


def is_audio(path: Path) -> bool:
    """Whether a file in a folder is a recording: by its suffix, or else because it decodes."""
    from privsdk._core.audio import AudioFile

    if path.suffix.lower() in AUDIO_SUFFIXES or is_folder(path):
        return True
    try:
        with AudioFile(path):
            return True
    except PrivsdkError:
        return False
