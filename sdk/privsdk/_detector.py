"""Which windows hold speech, judged from each window and the six seconds before it.

Released models were trained on these decisions, so the constants below never change. A new behaviour
is a new field of `Detector` whose default is the present one.
"""

from collections import deque

import numpy as np
import webrtcvad
from numpy.typing import NDArray

from privsdk._card import Detector

_RATE = 16_000
_FRAME_SAMPLES = 320
_MEMORY_WINDOWS = 32
_BLOCK_WINDOWS = 32
_BAND_FRAME_SAMPLES = 80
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
        keep = np.empty(len(windows), bool)
        for first in range(0, len(windows), _BLOCK_WINDOWS):
            block = slice(first, first + _BLOCK_WINDOWS)
            keep[block] = self._detect_block(windows[block])
        return keep

    def _detect_block(self, windows: NDArray[np.float32]) -> NDArray[np.bool_]:
        band = _speech_band(windows)
        frames = band.reshape(len(windows), -1, _BAND_FRAME_SAMPLES)
        powers = np.square(frames, dtype=np.float64).mean(axis=2)
        window_powers = powers.mean(axis=1)
        quietest = np.where(powers > _SILENT_POWER, powers, np.inf).min(axis=1)
        peaks, floors = self._remember(window_powers.tolist(), quietest.tolist())

        gains = _TARGET_RMS / np.sqrt(np.maximum(peaks, _SILENT_POWER))
        shares = self._speech_shares(windows, gains)
        keep = (shares >= self._min_speech_share) & (powers.max(axis=1) > _MIN_RISE * floors)
        loud = window_powers > np.maximum(_MIN_VOWEL_POWER * peaks, _SILENT_POWER)
        for index in np.flatnonzero(loud & ~keep):
            keep[index] = _is_periodic(band[index].astype(np.float64))
        return keep

    def _remember(self, powers: list[float], quietest: list[float]) -> NDArray[np.float64]:
        """Return `[2, n]`: the loudest recent window and the quietest recent frame, as of each window."""
        extremes = []
        for power, frame_power in zip(powers, quietest, strict=True):
            self._window_powers.append(power)
            self._quietest_frames.append(frame_power)
            extremes.append((max(self._window_powers), min(self._quietest_frames)))
        return np.array(extremes).T

    def _speech_shares(self, windows: NDArray[np.float32], gains: NDArray[np.float64]) -> NDArray[np.float64]:
        scaled = windows - windows.mean(axis=1, keepdims=True, dtype=np.float64).astype(np.float32)
        scaled *= gains.astype(np.float32)[:, None]
        pcm = scaled.clip(-32768, 32767, out=scaled).astype(np.int16).tobytes()
        size = 2 * _FRAME_SAMPLES
        is_speech = self._vad.is_speech
        votes = [is_speech(pcm[at : at + size], _RATE, _FRAME_SAMPLES) for at in range(0, len(pcm), size)]
        return np.reshape(votes, (len(windows), -1)).mean(axis=1)


def _speech_band(windows: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return `[n, 800]` at 4 kHz. Sums of four samples remove hiss, and their differences remove rumble."""
    sums = windows[:, 0::4] + windows[:, 1::4] + windows[:, 2::4] + windows[:, 3::4]
    return np.diff(sums, prepend=sums[:, :1])


def _is_periodic(band: NDArray[np.float64]) -> bool:
    correlation = np.correlate(band, band[:-_MAX_LAG])
    # Mains hum is periodic too, but so low that its correlation is still positive at the shortest lag.
    is_hum = correlation[: _MIN_LAG + 1].min() >= 0
    return bool(not is_hum and correlation[_MIN_LAG:].max() > _MIN_PERIODICITY * correlation[0])
