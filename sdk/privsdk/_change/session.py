"""From one recording to its named measures."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from privsdk._audio.signal import Converter
from privsdk._audio.source import open_source
from privsdk._change.contours import Contours
from privsdk._change.remeasuring import EARLIER, KeptAudio
from privsdk._core.card import Detector
from privsdk._core.errors import PrivsdkError
from privsdk._core.measures import DEFAULT_KIND, Pool, load_measures, open_measures
from privsdk._core.windows import SAMPLE_RATE, Samples
from privsdk._voice.check import OwnAudio, VoiceCheck
from privsdk._voice.enrolment import Voice


@dataclass(frozen=True)
class Session:
    """The measures of one recording. They identify a voice, so they belong on the device."""

    task: str
    values: dict[str, float | None]
    """Every measure by name; None where the task or the audio cannot give it."""
    absent: dict[str, str]
    """Why, for each measure that is None."""
    reason: str | None
    """Why the whole session cannot be used."""
    conditions: dict[str, float | None]
    seconds_speech: float
    seconds_heard: float
    warnings: tuple[str, ...]
    measures_id: str
    others_share: float | None = None
    """Of the speech, how much was left out as another person's. None if no voice was checked."""
    contours: Contours | None = field(default=None, repr=False, compare=False)
    """If they were asked for: pitch, level, speech and syllables over time."""


class MeasureStream:
    """One recording that arrives in chunks, in flat memory. The chunk size never changes the result.

    Unless `measures` is given, it is ready to meet an older baseline. For that it keeps up to a minute of
    samples, and a longer one takes twice the time.
    """

    def __init__(
        self,
        sample_rate: int,
        *,
        task: str = DEFAULT_KIND,
        voice: Voice | None = None,
        measures: str | os.PathLike[str] | None = None,
        prompted: bool = True,
        contours: bool = False,
        _source: str = "samples",
    ) -> None:
        self._measures = open_measures(measures)
        card = self._measures.card
        self._task = card.task(task)
        self._pool = Pool(self._measures, task, prompted=prompted)
        self._converter = Converter(sample_rate, _source, channels=card.channels, gather=SAMPLE_RATE)
        self._own = OwnAudio(VoiceCheck(voice, Detector())) if voice and self._task.is_talk else None
        if contours and not card.contours:
            raise PrivsdkError(f"{card.id} gives no contours; use newer measures")
        if contours and self._own:
            raise PrivsdkError(
                "contours cannot be timed once other people's turns are cut; leave the voice out"
            )
        self._contours: list[NDArray[np.float32]] | None = [] if contours else None
        self._kept = None
        if measures is None and task in load_measures(EARLIER).card.kinds:
            again = partial(
                MeasureStream, SAMPLE_RATE, task=task, voice=voice, measures=EARLIER, prompted=prompted
            )
            self._kept = KeptAudio(self._converter.sample_rate, again)
        self._pending: list[Samples] = []
        self._pending_samples = 0
        self._session: Session | None = None

    def push(self, chunk: ArrayLike) -> None:
        """Take `[frames]` or `[frames, channels]`, of floats in -1..1, int16 or int32."""
        if self._session:
            raise PrivsdkError("this stream was flushed; start a new one for the next recording")
        samples = self._converter.push(chunk)
        if self._kept:
            self._kept.push(chunk, samples)
        if len(samples):
            self._take(samples)

    def flush(self) -> Session:
        """End the recording and return its measures."""
        if self._session is None:
            samples = self._converter.flush()
            if self._kept:
                self._kept.flush(samples)
            self._take(samples, last=True)
            is_long_enough = self._pending_samples >= self._measures.card.min_samples
            if is_long_enough:
                self._analyse(np.concatenate(self._pending))
            self._pending = []
            self._session = self._summarise(is_long_enough)
            if self._kept:
                self._kept.belongs_to(self._session)
        return self._session

    def _take(self, samples: Samples, *, last: bool = False) -> None:
        """Hold one block back, so that the last is never too short to show its own level and noise."""
        block = self._measures.card.block_samples
        if self._own:
            samples = self._own.push(samples, last=last)
        if len(samples):
            self._pending.append(samples)
            self._pending_samples += len(samples)
        while self._pending_samples >= 2 * block:
            parts, missing = [], block
            while len(self._pending[0]) <= missing:
                missing -= len(self._pending[0])
                parts.append(self._pending.pop(0))
            rest = self._pending[0]
            self._analyse(np.concatenate([*parts, rest[:missing]]))
            self._pending_samples -= block
            # The last rest is copied, or it would keep a large chunk alive.
            self._pending[0] = rest[missing:] if self._pending_samples >= 2 * block else rest[missing:].copy()

    def _analyse(self, samples: Samples) -> None:
        self._pool.add_block(samples)
        if self._contours is not None:
            self._contours.append(self._pool.tensors["contours"])

    def _summarise(self, is_long_enough: bool) -> Session:
        card = self._measures.card
        values, causes, conditions, seconds, cause = self._pool.summarise(
            self._converter.clipped_share
        ).values()
        reason = card.causes[int(cause[0])] or None
        others_share = self._own.check.others_share if self._own else None
        if reason and others_share:
            reason = "too little speech"
        elif reason and not is_long_enough:
            reason = "too short"
        elif reason and not self._converter.has_signal:
            reason = "no signal"
        numbers = causes.astype(int).tolist()
        return Session(
            task=self._task.kind,
            values=by_name(card.names, values),
            absent={name: reason or card.causes[n] for name, n in zip(card.names, numbers, strict=True) if n},
            reason=reason,
            conditions=by_name(card.conditions, conditions),
            seconds_speech=float(seconds[0]),
            seconds_heard=self._converter.seconds,
            warnings=tuple(self._converter.warnings),
            measures_id=self._measures.id,
            others_share=others_share,
            contours=None
            if self._contours is None
            else Contours.from_frames(self._contours, self._converter.seconds),
        )


def measure(
    audio: str | os.PathLike[str] | ArrayLike,
    sample_rate: int | None = None,
    *,
    task: str = DEFAULT_KIND,
    track: int | None = None,
    channel: int | None = None,
    voice: Voice | None = None,
    measures: str | os.PathLike[str] | None = None,
    prompted: bool = True,
    contours: bool = False,
) -> Session:
    """Return the measures of an audio file, or of samples as `MeasureStream.push` takes them.

    With `voice`, other people's turns are left out, and are no pauses. Only talk is checked. `measures` is an
    id or a folder. Unless `prompted`, a silence of over 10 s is no pause.
    """
    with open_source(audio, sample_rate, track, channel) as source:
        stream = MeasureStream(
            source.sample_rate,
            task=task,
            voice=voice,
            measures=measures,
            prompted=prompted,
            contours=contours,
            _source=source.name,
        )
        if stream._kept and isinstance(audio, str | os.PathLike):
            stream._kept.is_stream = False
        for block in source.blocks():
            stream.push(block)
        session = stream.flush()
        session = replace(session, warnings=(*source.warnings, *session.warnings))
    if stream._kept:
        stream._kept.belongs_to(session)
        if isinstance(audio, str | os.PathLike):
            again = partial(measure, task=task, track=track, channel=channel, voice=voice, prompted=prompted)
            stream._kept.came_from(Path(audio), partial(again, measures=EARLIER))
    return session


def by_name(names: Iterable[str], values: NDArray) -> dict[str, float | None]:
    return {
        name: None if math.isnan(value) else value for name, value in zip(names, values.tolist(), strict=True)
    }
