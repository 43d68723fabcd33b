"""The same speech as another speaker size, microphone, room, background and codec would give it."""

from collections.abc import Sequence

import numpy as np
import soxr
from scipy import signal

from privsdk._core import HOP_SAMPLES, SAMPLE_RATE
from privsdk_export.data.degrade import add_noise, reverberate, through_codec

_FRAME_SAMPLES = 512
# Shorter than the period of any speaking voice, so that the envelope holds the formants and no harmonics.
_ENVELOPE_SAMPLES = 28


def augment(samples: np.ndarray, noises: Sequence[np.ndarray], random: np.random.Generator) -> np.ndarray:
    """Return a random variant. It starts a little later, so that its windows fall elsewhere too.

    Generators in the same state give the same conditions, whatever the length of the audio.
    """
    random, by_length = random.spawn(2)
    samples = samples[by_length.integers(min(HOP_SAMPLES // 2, len(samples) // 4 + 1)) :]
    if random.random() < 0.4:
        samples = soxr.resample(samples, SAMPLE_RATE, SAMPLE_RATE * random.uniform(0.92, 1.08))
    return rerecord(samples, noises, random)


def rerecord(samples: np.ndarray, noises: Sequence[np.ndarray], random: np.random.Generator) -> np.ndarray:
    """Return the same moments through a random microphone, room, background and codec."""
    if random.random() < 0.5:
        samples = signal.fftconvolve(samples, microphone_response(random), mode="same")
    if random.random() < 0.3:
        samples = reverberate(samples, random)
    if random.random() < 0.6:
        samples = add_noise(
            samples, background_noise(len(samples), noises, random.spawn(1)[0]), random.uniform(15, 35)
        )
    samples = (0.7 * samples / max(np.abs(samples).max(), 1e-9)).astype(np.float32)
    if random.random() < 0.4:
        samples = through_codec(samples, "opus" if random.random() < 0.6 else "aac")
    return samples


def change_voice(samples: np.ndarray, size: float, pitch: float) -> np.ndarray:
    """Raise every frequency by `size`, and the pitch alone by `pitch`. The pace rises by both."""
    changed = soxr.resample(samples, SAMPLE_RATE * size * pitch, SAMPLE_RATE)
    if pitch == 1:
        return changed
    spectra = signal.stft(changed, nperseg=_FRAME_SAMPLES)[2]
    cepstra = np.fft.irfft(np.log(np.abs(spectra) + 1e-4 * np.abs(spectra).max() + 1e-12), axis=0)
    cepstra[_ENVELOPE_SAMPLES : 1 - _ENVELOPE_SAMPLES] = 0
    envelope = np.fft.rfft(cepstra, axis=0).real
    moved = (np.arange(len(envelope)) * pitch).round().astype(int).clip(max=len(envelope) - 1)
    restored = spectra * np.exp((envelope[moved] - envelope).clip(-4, 4))
    return signal.istft(restored, nperseg=_FRAME_SAMPLES)[1][: len(changed)].astype(np.float32)


def coloured_noise(length: int, random: np.random.Generator) -> np.ndarray:
    """Return noise anywhere between white and brown."""
    hertz = np.fft.rfftfreq(length, 1 / SAMPLE_RATE)
    slope = (hertz + 100) ** -random.random()
    return np.fft.irfft(np.fft.rfft(random.normal(size=length)) * slope, length)


def microphone_response(random: np.random.Generator) -> np.ndarray:
    gains_db = np.convolve(random.normal(0, 4, 9), [0.25, 0.5, 0.25], mode="same")
    return signal.firwin2(65, np.linspace(0, 1, 9) ** 1.5, 10 ** (gains_db / 20))


def background_noise(length: int, noises: Sequence[np.ndarray], random: np.random.Generator) -> np.ndarray:
    if not noises or random.random() < 0.5:
        return coloured_noise(length, random)
    noise = noises[int(random.integers(len(noises)))]
    return np.roll(noise, random.integers(len(noise)))
