"""The entry point for Python callers."""

import os
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import get_args

from numpy.typing import ArrayLike

from privsdk._audio.signal import Converter
from privsdk._audio.source import Source, open_source
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Features, Settings, Vad
from privsdk._core.model import Model, former_default, load_model
from privsdk._vectors.assessment import Assessment, assess
from privsdk._vectors.stream import Stream
from privsdk._voice.enrolment import Voice, checked_by


class Extractor:
    """Turns speech into vectors with one model: a bundled name or id, or a model folder.

    `vad="off"` keeps every window. Threads may share an extractor, but not a stream.
    """

    def __init__(self, model: str | os.PathLike[str] = "default", *, vad: Vad = "auto") -> None:
        if not isinstance(vad, str) or vad not in get_args(Vad):
            raise PrivsdkError(f'vad={vad!r} is not known; give "auto" or "off"')
        self._name, self._model = model, load_model(model)
        self._model.check()
        self._settings = Settings(vad=vad)

    def extract(
        self,
        audio: str | os.PathLike[str] | ArrayLike,
        sample_rate: int | None = None,
        *,
        track: int | None = None,
        channel: int | None = None,
        voice: Voice | None = None,
    ) -> Features:
        """Return the features of an audio file, or of samples as `Stream.push` takes them.

        `track` and `channel` count from 1. Without them, the default track's channels are mixed.
        With `voice`, speech by anyone else gives no vectors.
        """
        with open_source(audio, sample_rate, track, channel) as source:
            settings = Settings(vad=self._settings.vad, track=track, channel=channel, voice=checked_by(voice))
            return Features.join(list(_stream(source, self._model, settings, voice)))

    def stream(self, sample_rate: int, *, voice: Voice | None = None) -> Stream:
        """Start a recording that arrives in chunks."""
        settings = Settings(vad=self._settings.vad, voice=checked_by(voice))
        return Stream(self._model, settings, Converter(sample_rate, "samples"), voice)

    def assess(self, features: Features) -> Assessment:
        """Score one recording with the model's health head. The result is not a diagnosis."""
        if not isinstance(features, Features):
            raise PrivsdkError(
                f"cannot assess a {type(features).__name__}; give Features, as from extract or read_features"
            )
        model = former_default(self._name, features.meta.model_id) or self._model
        return assess(features, model, "features")


def stream_file(
    path: Path, model: Model, settings: Settings, voice: Voice | None = None
) -> Generator[Features, None, None]:
    """Yield a file's features in parts of a bounded size. The last part's `meta` describes the whole."""
    with open_source(path, None, settings.track, settings.channel) as source:
        yield from _stream(source, model, settings, voice)


def _stream(source: Source, model: Model, settings: Settings, voice: Voice | None) -> Iterator[Features]:
    stream = Stream(model, settings, Converter(source.sample_rate, source.name), voice)
    yield from map(stream.push, source.blocks())
    last = stream.flush()
    warnings = (*source.warnings, *last.meta.warnings)
    yield replace(last, meta=last.meta.model_copy(update={"warnings": warnings}))
