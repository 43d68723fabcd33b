"""Voices that the corpora lack: whispers, vowels whose every cycle is known, and fast repeated syllables."""

from collections.abc import Iterable, Sequence

import numpy as np
import soxr
from scipy import ndimage, signal

from privsdk._core import SAMPLE_RATE
from privsdk_export.data.acoustics import change_tempo

# The first two formants of an average adult's seven vowels, beginning with two kinds of /a/, in Hz.
_VOWELS = ((800, 1300), (700, 1100), (700, 1700), (550, 1850), (300, 2300), (500, 880), (330, 850))
_OVERSAMPLING = 8
_STEP_SAMPLES = SAMPLE_RATE // 200


def between(low: float, high: float, random: np.random.Generator) -> float:
    """Draw evenly on a logarithmic scale."""
    return float(low * (high / low) ** random.random())


def wander(length: int, knots: int, random: np.random.Generator) -> np.ndarray:
    return np.interp(np.arange(length), np.linspace(0, length, knots + 2), random.normal(size=knots + 2))


def whisper(samples: np.ndarray, random: np.random.Generator, thin_below_hz: float) -> np.ndarray:
    """Return the same words at the same times and the same power, with breath in place of the voice."""
    size = int(random.choice([320, 512]))
    hertz, _, spectra = signal.stft(samples, SAMPLE_RATE, nperseg=size)
    envelope = ndimage.gaussian_filter1d(abs(spectra) ** 2, random.uniform(90, 170) / hertz[1], axis=0)
    breath = signal.stft(random.standard_normal(len(samples), np.float32), nperseg=size)[2]
    thinning = (hertz + 1) ** 2 / ((hertz + 1) ** 2 + thin_below_hz**2)
    whispered = signal.istft(breath * np.sqrt(envelope) * thinning[:, None], nperseg=size)[1][: len(samples)]
    return (whispered * samples.std() / (whispered.std() + 1e-12)).astype(np.float32)


def draw_formants(random: np.random.Generator) -> np.ndarray:
    first = _VOWELS[random.integers(2 if random.random() < 0.5 else len(_VOWELS))]
    return np.array([*first, 2600, 3500, 4500]) * np.exp(random.normal(0, 0.06) + random.normal(0, 0.05, 5))


def pulsed_vowel(
    periods_seconds: np.ndarray,
    amplitudes: np.ndarray,
    formants_hz: Iterable[float],
    widths_hz: Iterable[float],
) -> np.ndarray:
    """Return one pulse a period through a chain of resonances, with a root mean square of 1."""
    starts = (np.cumsum(periods_seconds) - periods_seconds) * SAMPLE_RATE * _OVERSAMPLING
    pulses = np.zeros(round(periods_seconds.sum() * SAMPLE_RATE) * _OVERSAMPLING + 1, np.float32)
    pulses[starts.round().astype(int)] = amplitudes
    samples = signal.lfilter([1, -1], [1, -1.92, 0.9216], soxr.resample(pulses, _OVERSAMPLING, 1))
    for hertz, width in zip(formants_hz, widths_hz, strict=True):
        radius = np.exp(-np.pi * width / SAMPLE_RATE)
        samples = signal.lfilter(
            [1], [1, -2 * radius * np.cos(2 * np.pi * hertz / SAMPLE_RATE), radius**2], samples
        )
    return samples / samples.std()


def harmonic_vowel(pitch_hz: np.ndarray, formants_hz: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Return a tone generator's idea of a vowel, as people make one to try the measures."""
    hertz = pitch_hz.mean() * np.arange(1, max(random.choice([3000, 4000, 5000, 7500]) // pitch_hz.max(), 3))
    gains = (hertz[0] / hertz) ** random.uniform(0, 1.3)
    if random.random() < 0.7:
        peaks = 1 / (
            1 + ((hertz - formants_hz[: random.integers(2, 4), None]) / random.uniform(60, 200)) ** 2
        )
        gains *= peaks.sum(axis=0) + between(0.001, 0.3, random)
    cycle = np.fft.irfft(
        np.r_[0, gains] * np.exp(2j * np.pi * random.random(1 if random.random() < 0.8 else len(gains) + 1)),
        4096,
    )
    samples = cycle[(np.cumsum(pitch_hz) * (4096 / SAMPLE_RATE)).astype(int) % 4096]
    return samples / samples.std()


def find_syllables(samples: np.ndarray) -> list[slice]:
    """Return where each lies, in a quiet recording of syllables that are said one by one."""
    level = _envelope(samples)
    is_loud = level > max(np.quantile(level, 0.95) / 300, 5 * np.quantile(level[level > 0], 0.2))
    runs = ndimage.find_objects(ndimage.label(ndimage.binary_closing(is_loud, np.ones(14)))[0])
    return [
        slice(run.start * _STEP_SAMPLES, run.stop * _STEP_SAMPLES)
        for (run,) in runs
        if 14 <= run.stop - run.start <= 140 and level[run].max() > level.max() / 40
    ]


def onset_sample(syllable: np.ndarray) -> int:
    """Return where it first comes within 10 dB of its loudest."""
    level = _envelope(syllable)
    return int(np.argmax(level > level.max() / 10)) * _STEP_SAMPLES


def syllable_train(
    syllables: Sequence[np.ndarray], intervals_seconds: np.ndarray, filled: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return syllables that are cut to fill at most so much of each interval, and their onsets."""
    room, fade = filled * np.median(intervals_seconds) * SAMPLE_RATE, between(60, 700, random)
    if random.random() < 0.35:
        syllables = [change_tempo(one, np.clip(len(one) / room, 1, 2.5)) for one in syllables]
    leads = [onset_sample(one) for one in syllables]
    onsets = (np.cumsum(intervals_seconds) - intervals_seconds + 0.15) * SAMPLE_RATE
    samples = np.zeros(int(onsets[-1] + intervals_seconds[-1] * SAMPLE_RATE) + 800, np.float32)
    for index, (onset, interval) in enumerate(zip(onsets, intervals_seconds, strict=True)):
        length, lead = int(filled * interval * SAMPLE_RATE), leads[index % len(syllables)]
        kept = min(lead, length // 3, 2000)
        one = syllables[index % len(syllables)][lead - kept :][:length]
        ramp = np.minimum(np.arange(len(one))[::-1] / min(fade, length / 2), np.arange(len(one)) / 32).clip(
            max=1
        )
        samples[int(onset) - kept :][: len(one)] += one * ramp
    return samples, onsets / SAMPLE_RATE


def _envelope(samples: np.ndarray) -> np.ndarray:
    """Return the power every 5 ms, without rumble."""
    audible = signal.sosfilt(signal.butter(2, 150, "highpass", fs=SAMPLE_RATE, output="sos"), samples)
    return ndimage.uniform_filter1d(audible**2, 3 * _STEP_SAMPLES)[::_STEP_SAMPLES].clip(min=0) * (
        ndimage.maximum_filter1d(abs(samples), 3 * _STEP_SAMPLES)[::_STEP_SAMPLES] > 1e-5
    )
