"""Finding, decoding and resampling audio, and detecting speech in it."""

# ruff: noqa: F401

from typing import TYPE_CHECKING

from privsdk._core.offering import offer

if TYPE_CHECKING:
    from privsdk._audio.containers import open_container
    from privsdk._audio.detector import speech_starts
    from privsdk._audio.file import AudioFile, read_audio
    from privsdk._audio.inputs import is_audio, is_folder, walk
    from privsdk._audio.signal import MAX_RATE, MIN_RATE, Converter
else:
    __getattr__ = offer(__name__)
