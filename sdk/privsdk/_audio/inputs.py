"""Finding the recordings in a folder."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from privsdk._audio.containers import HEAD_BYTES, container_of
from privsdk._core.errors import PrivsdkError
from privsdk._core.files import MAX_FOLDER_DEPTH, reading

# ruff: noqa: SIM905 - lists of suffixes are easier to read as words

HEADERLESS_SUFFIXES = frozenset(
    ".gsm .pcm .raw .sln .sln16 .ul .ulaw .al .alaw .vox .g711 .g722 .g723 .g726 .g729".split()
)
# In a folder, these are inputs even if they do not decode, so that a broken recording is reported.
_RECORDING_SUFFIXES = HEADERLESS_SUFFIXES.union(
    """.wav .wave .bwf .rf64 .w64 .flac .mp2 .mp3 .m4a .m4b .m4p .m4r .aac .3ga .amr .awb .weba .mka .ogg .oga
    .opus .spx .aif .aiff .aifc .caf .au .snd .sph .wma .wv .ac3 .ape .tta .voc .ra .nsp
    .dss .ds2 .dvf .msv .qcp .silk .ilbc
    .mp4 .m4v .mov .qt .3gp .3gpp .3g2 .webm .mkv .ogv .avi .flv .wmv .asf .mpg .mpeg .m2ts""".split()
)
# Phones keep photographs in MP4's boxes too.
_PICTURE = re.compile(rb"....ftyp(he[iv].|m[is]f1|avi[fs]|crx )", re.DOTALL)


def is_folder(path: Path) -> bool:
    """Unlike `Path.is_dir`, never raises: a path that cannot be examined is reported when it is read."""
    return os.path.isdir(path)  # noqa: PTH112


def walk(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield all files but hidden ones, following links to folders unless they form a loop."""
    if (real := folder.resolve()) in ancestors:
        return
    paths = None
    if len(ancestors) <= MAX_FOLDER_DEPTH:
        with suppress(OSError):
            paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    if paths is None:
        yield folder  # It becomes a job that fails and says why, and the other jobs go on.
        return
    for path in paths:
        if is_folder(path):
            yield from walk(path, ancestors | {real})
        else:
            yield path


def is_audio(path: Path) -> bool:
    """Whether a file in a folder is a recording, even a broken one: by its suffix, start or decoding."""
    from privsdk._audio.file import AudioFile

    if path.suffix.lower() in _RECORDING_SUFFIXES or is_folder(path):
        return True
    try:
        with reading(path) as file:
            head = file.read(HEAD_BYTES)
        if container_of(head):
            return not _PICTURE.match(head)
        with AudioFile(path):
            return True
    except PrivsdkError:
        return False
