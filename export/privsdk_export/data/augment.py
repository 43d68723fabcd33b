"""The same speech as another speaker size, microphone, room, background and codec would give it."""

from collections.abc import Sequence

import numpy as np
import soxr
from scipy import fft, signal

from privsdk._core import HOP_SAMPLES, SAMPLE_RATE
from privsdk_export.data.acoustics import convolve, limit_band, room_response
from privsdk_export.data.degrade import add_noise, through_codec

_FRAME_SAMPLES = 512
# Shorter than the period of any speaking voice, so that the envelope holds the formants and no harmonics.
_ENVELOPE_SAMPLES = 28


def augment(
    samples: np.ndarray, noises: Sequence[np.ndarray], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return a random variant, before and after it is recorded again.

    It starts a little later, so that its windows fall elsewhere too. Generators in the same state give the
    same conditions, whatever the length of the audio.
    """
    random, by_length = random.spawn(2)
    samples = samples[by_length.integers(min(HOP_SAMPLES // 2, len(samples) // 4 + 1)) :]
    if random.random() < 0.6:
        samples = soxr.resample(samples, SAMPLE_RATE, SAMPLE_RATE * random.uniform(0.9, 1.1))
    return samples, rerecord(samples, noises, random) if random.random() < 0.85 else samples


def rerecord(samples: np.ndarray, noises: Sequence[np.ndarray], random: np.random.Generator) -> np.ndarray:
    """Return the same moments through a random room, background, microphone and codec."""
    if random.random() < 0.6:
        room = room_response(random.uniform(0.15, 0.7), random.uniform(0, 20), random)
        samples = convolve(samples, room.astype(np.float32))
    if random.random() < 0.75:
        noise = background_noise(len(samples), noises, random.spawn(1)[0])
        samples = add_noise(samples, noise, random.uniform(15, 40))
    if random.random() < 0.8:
        samples = signal.oaconvolve(samples, microphone_response(random).astype(np.float32), mode="same")
    if random.random() < 0.5:
        low_hz, high_hz = 40 * 7 ** random.random(), random.choice([3400, 5000, 8000])
        samples = limit_band(samples, low_hz, high_hz, int(random.integers(1, 5)))
    if random.random() < 0.1:
        telephone = soxr.resample(samples, SAMPLE_RATE, SAMPLE_RATE // 2)
        samples = np.resize(soxr.resample(telephone, SAMPLE_RATE // 2, SAMPLE_RATE), len(samples))
    samples = (0.7 * samples / max(np.abs(samples).max(), 1e-9)).astype(np.float32)
    if random.random() < 0.2:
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
    padded = fft.next_fast_len(length, real=True)
    slope = (fft.rfftfreq(padded, 1 / SAMPLE_RATE) + 100) ** -random.random()
    return fft.irfft(fft.rfft(random.normal(size=padded)) * slope, padded)[:length]


def microphone_response(random: np.random.Generator) -> np.ndarray:
    gains_db = np.convolve(random.normal(0, 4, 9), [0.25, 0.5, 0.25], mode="same")
    return signal.firwin2(65, np.linspace(0, 1, 9) ** 1.5, 10 ** (gains_db / 20))


def background_noise(length: int, noises: Sequence[np.ndarray], random: np.random.Generator) -> np.ndarray:
    if not noises or random.random() < 0.5:
        return coloured_noise(length, random)
    noise = noises[int(random.integers(len(noises)))]
    return np.roll(noise, random.integers(len(noise)))
