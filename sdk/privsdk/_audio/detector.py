"""Which windows hold speech, judged from each window and the six seconds before it.

Released models were trained on these decisions, so the constants below never change. A new behaviour
is a new field of `Detector` whose default is the present one.
"""

import math
from collections import deque
from collections.abc import Sequence
from itertools import repeat

import numpy as np
import webrtcvad
from numpy.typing import NDArray

from privsdk._core.card import Detector
from privsdk._core.windows import HOP_SAMPLES, Samples, cut_windows

_RATE = 16_000
_FRAME_SAMPLES = 320
_MEMORY_WINDOWS = 32
_BLOCK_WINDOWS = 32
_BAND_FRAME_SAMPLES = 80
_LOWEST, _HIGHEST = np.float32(-32768), np.float32(32767)
# Powers are mean squares of `_speech_band`. At or below this one a frame is digital silence.
_SILENT_POWER = 1e-12
# webrtcvad depends on level, so it always hears the loudest recent window with this RMS in that band.
_TARGET_RMS = 0.125 * 32768
# That gain also lifts room tone. Speech differs from it by rising 7 dB above the quietest recent frame.
_MIN_RISE = 5.0
# A sustained vowel never rises. It is kept if it is periodic and within 10 dB of the loudest recent window.
_MIN_VOWEL_POWER = 0.1
_MIN_PERIODICITY = 0.4
# At 4 kHz, these lags are pitches of 500 and 57 Hz.
_MIN_LAG, _MAX_LAG = 8, 70


class SpeechDetector:
    """Has state: make one for each recording, and show it every window in order."""

    def __init__(self, settings: Detector) -> None:
        self._vad = webrtcvad.Vad(settings.aggressiveness)
        self._min_speech_share = settings.min_speech_share
        self._window_powers: deque[float] = deque(maxlen=_MEMORY_WINDOWS)
        self._quietest_frames: deque[float] = deque(maxlen=_MEMORY_WINDOWS)

    def detect(self, windows: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Return for each of the next `[n, 3200]` windows whether it is speech."""
        keep: list[bool] = []
        for first in range(0, len(windows), _BLOCK_WINDOWS):
            keep += self._detect_block(windows[first : first + _BLOCK_WINDOWS])
        return np.array(keep, bool)

    def _detect_block(self, windows: NDArray[np.float32]) -> list[bool]:
        # A live stream brings one window at a time, and then each call of numpy costs more than its work.
        band = _speech_band(windows)
        frames = band.reshape(len(windows), -1, _BAND_FRAME_SAMPLES)
        powers = _mean(np.square(frames, dtype=np.float64))
        gains, rises, loud = zip(*map(self._compare, _mean(powers).tolist(), powers.tolist()), strict=True)
        return [
            (rises[index] and share >= self._min_speech_share) or (loud[index] and _is_periodic(band[index]))
            for index, share in enumerate(self._speech_shares(windows, gains))
        ]

    def _compare(self, power: float, frame_powers: list[float]) -> tuple[float, bool, bool]:
        """Return a window's gain, whether it rises above the floor, and whether it is near the peak."""
        if (quietest := min(frame_powers)) <= _SILENT_POWER:
            quietest = min([p for p in frame_powers if p > _SILENT_POWER], default=math.inf)
        self._window_powers.append(power)
        self._quietest_frames.append(quietest)
        peak, floor = max(self._window_powers), min(self._quietest_frames)
        gain = _TARGET_RMS / math.sqrt(max(peak, _SILENT_POWER))
        return (
            gain,
            max(frame_powers) > _MIN_RISE * floor,
            power > max(_MIN_VOWEL_POWER * peak, _SILENT_POWER),
        )

    def _speech_shares(self, windows: NDArray[np.float32], gains: Sequence[float]) -> list[float]:
        scaled = windows - _mean(windows).astype(np.float32)[:, None]
        scaled *= np.array(gains, np.float32)[:, None]
        pcm = scaled.clip(_LOWEST, _HIGHEST, out=scaled).astype(np.int16)
        frames = pcm.view(f"V{2 * _FRAME_SAMPLES}").ravel().tolist()
        votes = [*map(self._vad.is_speech, frames, repeat(_RATE), repeat(_FRAME_SAMPLES))]
        count = windows.shape[1] // _FRAME_SAMPLES
        return [sum(votes[at : at + count]) / count for at in range(0, len(votes), count)]


def _mean(values: NDArray) -> NDArray[np.float64]:
    return np.add.reduce(values, axis=-1, dtype=np.float64) / values.shape[-1]


def _speech_band(windows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return `[n, 800]` at 4 kHz. Sums of four samples remove hiss, and their differences remove rumble."""
    sums = windows[:, 0::4] + windows[:, 1::4] + windows[:, 2::4] + windows[:, 3::4]
    band = np.zeros(sums.shape, sums.dtype)
    np.subtract(sums[:, 1:], sums[:, :-1], out=band[:, 1:])
    return band


def _is_periodic(band: NDArray[np.float32]) -> bool:
    precise = band.astype(np.float64)
    correlation = np.correlate(precise, precise[:-_MAX_LAG])
    # Mains hum is periodic too, but so low that its correlation is still positive at the shortest lag.
    is_hum = correlation[: _MIN_LAG + 1].min() >= 0
    return bool(not is_hum and correlation[_MIN_LAG:].max() > _MIN_PERIODICITY * correlation[0])


def speech_starts(samples_16k: Samples, detector: Detector) -> NDArray[np.int64]:
    """Return the sample offsets of the windows that a stream keeps, before any learned check."""
    windows = cut_windows(np.asarray(samples_16k, np.float32))
    return np.flatnonzero(SpeechDetector(detector).detect(windows)).astype(np.int64) * HOP_SAMPLES
