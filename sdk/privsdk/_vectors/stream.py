"""The one path from samples to vectors, for files and live audio alike."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from privsdk._audio.detector import SpeechDetector
from privsdk._audio.signal import NOTHING, Converter
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Features, Meta, Reason, Settings
from privsdk._core.model import Model
from privsdk._core.windows import DIMENSIONS, HOP_SAMPLES, SAMPLE_RATE, WINDOW_SAMPLES, Samples, cut_windows
from privsdk._vectors import background
from privsdk._voice.check import VoiceCheck
from privsdk._voice.enrolment import Voice

_NO_VECTORS, _NO_STARTS = np.empty((0, DIMENSIONS), np.float32), np.empty(0)


class Stream:
    """One recording in progress; get one from `Extractor.stream`. The chunk size never changes the result."""

    def __init__(
        self, model: Model, settings: Settings, converter: Converter, voice: Voice | None = None
    ) -> None:
        self._model = model
        self._settings = settings
        self._converter = converter
        self._detects, detector = settings.vad == "auto", model.card.detector
        self._detector = SpeechDetector(detector) if self._detects and not detector.graph_only else None
        self._background = None if detector.min_snr_db is None else background.Background(detector.min_snr_db)
        self._check = None if voice is None else VoiceCheck(voice, model.card.detector)
        self._pending = np.empty(0, np.float32)
        self._windows_seen = 0
        self._windows_kept = 0
        self._flushed = False
        self._waiting = self._nothing()

    def push(self, chunk: ArrayLike) -> Features:
        """Return the windows that `chunk` completed. With a voice, they come some seconds later.

        It is `[frames]` or `[frames, channels]`, of floats in -1..1, int16 or int32. Small chunks
        are gathered, so `meta` may lag by a window until `flush`.
        """
        if self._flushed:
            raise PrivsdkError("this stream was flushed; start a new one for the next recording")
        if (samples := self._converter.push(chunk)) is NOTHING:
            return self._waiting
        features = self._advance(samples)
        self._waiting = Features(_NO_VECTORS, _NO_STARTS, features.meta)
        self._converter.wait_for(HOP_SAMPLES if self._check else WINDOW_SAMPLES - len(self._pending))
        return features

    def flush(self) -> Features:
        """End the recording and return its remaining windows. A last partial window is dropped."""
        rest = np.empty(0, np.float32) if self._flushed else self._converter.flush()
        self._flushed = True
        return self._advance(rest)

    def _advance(self, samples: Samples) -> Features:
        if self._check:
            return self._advance_checked(self._check, samples)
        samples = np.concatenate([self._pending, samples])
        if len(samples) < WINDOW_SAMPLES:
            self._pending = samples
            return self._nothing()
        windows = cut_windows(samples)
        numbers = np.arange(self._windows_seen, self._windows_seen + len(windows))
        self._pending = samples[len(windows) * HOP_SAMPLES :].copy()
        self._windows_seen += len(windows)
        if self._detector:
            chosen = self._detector.detect(windows)
            windows, numbers = windows[chosen], numbers[chosen]
        return self._embed(windows, numbers)

    def _advance_checked(self, check: VoiceCheck, samples: Samples) -> Features:
        own = check.push(samples, last=self._flushed)
        self._windows_seen = check.embedder.windows
        if self._detector:
            own = [window for window in own if window.embedding is not None]
        if not own:
            return self._nothing()
        numbers, windows, embeddings = zip(*own, strict=True)
        checked = np.array([embedding is not None for embedding in embeddings])
        return self._embed(np.array(windows), np.array(numbers), checked)

    def _embed(
        self, windows: Samples, numbers: NDArray[np.int64], checked: NDArray[np.bool_] | None = None
    ) -> Features:
        """A voice check vouches only for the windows that it has `checked`."""
        vectors, is_speech, levels_db = self._model.embed(windows)
        if checked is not None:
            is_speech &= checked
        if self._background:
            self._background.add(levels_db, is_speech)
        if self._detects and False in is_speech.tolist():
            vectors, numbers = vectors[is_speech], numbers[is_speech]
        self._windows_kept += len(numbers)
        return Features(vectors, numbers * HOP_SAMPLES / SAMPLE_RATE, self._meta())

    def _nothing(self) -> Features:
        return Features(_NO_VECTORS, _NO_STARTS, self._meta())

    def _meta(self) -> Meta:
        warnings = self._converter.warnings
        if self._converter.seconds and not self._converter.has_signal:
            warnings.append("every sample is the same; the microphone may be muted or in use")
        if self._check and (percent := round(100 * self._check.others_share)):
            warnings.append(f"{percent}% of the speech was left out as another person's")
        if self._background and self._background.is_too_noisy:
            warnings.append(background.WARNING)
        return Meta(
            model_id=self._model.card.id,
            model_hash=self._model.card.hash,
            settings=self._settings,
            input_sample_rate=self._converter.sample_rate,
            windows=self._windows_kept,
            seconds_heard=self._converter.seconds,
            seconds_speech=self._windows_kept * HOP_SAMPLES / SAMPLE_RATE,
            reason=self._reason(),
            warnings=tuple(warnings),
        )

    def _reason(self) -> Reason | None:
        if self._windows_kept:
            return None
        if not self._windows_seen:
            return "too short"
        return "no speech" if self._converter.has_signal else "no signal"
