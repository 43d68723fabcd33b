"""What a home adds to a recording: knocks and beeps, machines and music, and a phone's own processing."""

from collections.abc import Sequence

import numpy as np
import soxr
from scipy import ndimage, signal

from privsdk._core import SAMPLE_RATE
from privsdk_export.data.augment import coloured_noise
from privsdk_export.data.sounds import make_sound
from privsdk_export.data.suppression import suppress_noise
from privsdk_export.data.voices import between, draw_formants, harmonic_vowel, pulsed_vowel, wander

Random = np.random.Generator


def hum(length: int, random: Random) -> np.ndarray:
    """Return the mains, or a transformer at twice their frequency."""
    hertz = random.choice([50, 60, 50, 60, 100, 120])
    orders = np.arange(1, random.integers(2, 9 if hertz > 60 or random.random() < 0.7 else 40))
    gains = np.exp(random.normal(0, random.random(), len(orders))) / orders ** random.uniform(0.3, 2)
    cycle = np.fft.irfft(np.r_[0, gains * np.exp(2j * np.pi * random.random(len(orders)))], 4096)
    return cycle[(np.arange(length) * (hertz * 4096 / SAMPLE_RATE)).astype(int) % 4096]


def brief_sound(noises: Sequence[np.ndarray], random: Random) -> np.ndarray:
    """Return up to a second of a click, a thump, a beep, a cough or the like, with a peak of 1."""
    kind, seconds = random.integers(8), np.arange(int(between(0.12, 0.9, random) * SAMPLE_RATE)) / SAMPLE_RATE
    if kind == 0:
        sound = coloured_noise(len(seconds), random) * np.exp(-seconds / between(0.0005, 0.02, random))
    elif kind == 1:
        hertz = between(40, 250, random) if random.random() < 0.6 else between(250, 4000, random)
        sound = np.sin(2 * np.pi * hertz * seconds) * np.exp(-seconds / between(0.002, 0.1, random))
    elif kind == 2:
        sound = np.sin(2 * np.pi * between(200, 3500, random) * seconds)
        sound = np.sign(sound) if random.random() < 0.25 else sound
    elif kind in (3, 4):
        sound = _burst(seconds, random)
    elif kind == 5:
        sound = _cry(len(seconds), random)
    else:
        sound = _excerpt(len(seconds), noises, random) * signal.windows.tukey(len(seconds), 0.2)
    return sound / (abs(sound).max() + 1e-9)


def everyday_sound(length: int, noises: Sequence[np.ndarray], random: Random) -> np.ndarray:
    """Return a recording in which nobody speaks."""
    kind = random.random()
    if kind < 0.35:
        return _excerpt(length, noises, random)
    if kind < 0.45:
        return np.resize(np.concatenate([make_sound(random) for _ in range(3)]), length)
    if kind < 0.7:
        sound, one = np.zeros(length + 2 * SAMPLE_RATE), brief_sound(noises, random)
        if kind < 0.55:
            one = _cry(int(between(0.3, 2, random) * SAMPLE_RATE), random)
        is_repeated, gap = random.random() < 0.6, between(0.05, 3, random)
        at = int(random.integers(length // 2))
        while at < length:
            sound[at : at + len(one)] += one * between(0.4, 1, random)
            at += len(one) + int(gap * SAMPLE_RATE * random.uniform(0.8, 1.2))
            one = one if is_repeated else brief_sound(noises, random)
        return sound[:length]
    makers = (hum, _tone, _engine, _engine, _music, coloured_noise)
    return makers[random.integers(len(makers))](length, random)


def animal_call(talk: np.ndarray, random: Random) -> np.ndarray:
    """Return a stretch of a real voice as a far smaller or far larger throat would make it."""
    speed = between(2.2, 5, random) if random.random() < 0.5 else between(0.2, 0.45, random)
    length = int(between(0.5, 3, random) * speed * SAMPLE_RATE)
    part = talk[random.integers(max(len(talk) - length, 1)) :][:length]
    call = soxr.resample(part, speed, 1)
    return _resonate(call, 2, random) * signal.windows.tukey(len(call), 0.2)


def second_microphone(samples: np.ndarray, random: Random) -> np.ndarray:
    """Return the mean of two microphones, 2 to 20 cm apart."""
    fine = soxr.resample(samples, 1, 3)
    fine = fine + random.uniform(0.6, 1) * np.roll(fine, random.integers(3, 28))
    return np.resize(soxr.resample(fine / 2, 3, 1), len(samples))


def phone_suppression(samples: np.ndarray, random: Random) -> np.ndarray:
    """Turn the background down in one of the ways that phones do: by an estimator, a mask or a gate."""
    kind = random.random()
    if kind < 0.2:
        return suppress_noise(samples)
    size = int(random.choice([256, 320, 512]))
    spectra = signal.stft(samples, nperseg=size)[2]
    power = abs(spectra) ** 2 + 1e-20
    levels = power.sum(axis=0)
    noise = power[:, levels <= np.quantile(levels, 0.15)].mean(axis=1, keepdims=True)
    if kind < 0.4:
        power, noise = levels[None], noise.sum()
    power = ndimage.uniform_filter(power, (random.integers(1, 5), random.integers(1, 6))).clip(min=1e-20)
    gains = (1 - between(1, 8, random) * noise / power).clip(min=0) ** random.choice([0.5, 1])
    gains = gains.clip(min=between(0.01, 0.3, random))
    return signal.istft(spectra * gains, nperseg=size)[1][: len(samples)].astype(np.float32)


def _excerpt(length: int, noises: Sequence[np.ndarray], random: Random) -> np.ndarray:
    """Return a recorded sound, often higher or lower."""
    if not noises:
        return coloured_noise(length, random)
    noise, speed = noises[int(random.integers(len(noises)))], 2.5 ** (random.uniform(-1, 1) * random.random())
    start = int(np.argmax(abs(noise) * random.random(len(noise)) ** 2)) - random.integers(length // 2)
    part = np.resize(np.roll(noise, -start), int(length * speed) + 8)
    return np.resize(soxr.resample(part, speed, 1), length)


def _resonate(samples: np.ndarray, count: int, random: Random) -> np.ndarray:
    for _ in range(count):
        peak = signal.iirpeak(between(150, 6500, random), between(1, 15, random), SAMPLE_RATE)
        samples = samples + between(0.5, 8, random) * signal.lfilter(*peak, samples)
    return samples / (samples.std() + 1e-12)


def _burst(seconds: np.ndarray, random: Random) -> np.ndarray:
    """A cough or a sneeze: a blast of breath, which a falling voice may follow."""
    length, end = len(seconds), seconds[-1]
    sound = _resonate(coloured_noise(length, random), 3, random)
    if random.random() < 0.5:
        pitch = between(220, 550, random) * np.exp(-random.uniform(0.2, 0.8) * seconds / end)
        voiced = np.exp(-(((seconds / end - random.uniform(0.2, 0.7)) / 0.2) ** 2))
        sound += between(0.3, 2, random) * voiced * harmonic_vowel(pitch, draw_formants(random), random)
    return (
        sound
        * (seconds / between(0.003, 0.05, random)).clip(max=1)
        * np.exp(-random.uniform(2, 6) * seconds / end)
    )


def _cry(length: int, random: Random) -> np.ndarray:
    """An animal's or a baby's: short, high, and never on one note."""
    places = np.linspace(0, 1, length)
    arch = np.sin(np.pi * places ** random.uniform(0.4, 1.5)) ** random.uniform(0.2, 1)
    glide = between(0.02, 0.2, random) * wander(length, int(random.integers(1, 9)), random)
    pitch = between(380, 1200, random) * np.exp(glide + random.uniform(0.05, 0.4) * (arch - 0.7))
    pitch = pitch.clip(max=1450) * (1 + between(0.001, 0.05, random) * wander(length, length // 40, random))
    sound = harmonic_vowel(pitch, draw_formants(random) * random.uniform(1, 2), random)
    sound = _resonate(sound + between(0.01, 0.4, random) * random.normal(size=length), 2, random)
    return sound * arch * np.exp(0.5 * random.random() * wander(length, 8, random))


def _tone(length: int, random: Random) -> np.ndarray:
    """A whistle, an alarm or a siren."""
    seconds = np.arange(length) / SAMPLE_RATE
    swing = (random.random() < 0.5) * random.uniform(0.1, 0.4) * np.sin(between(1, 30, random) * seconds)
    phase = 2 * np.pi * np.cumsum(between(50, 3000, random) * np.exp(swing)) / SAMPLE_RATE
    return np.sin(phase) + between(0.001, 0.5, random) * np.sin(random.integers(2, 4) * phase)


def _engine(length: int, random: Random) -> np.ndarray:
    """Pulses, as in a voice, but through resonances that no throat has, and over a roar."""
    hertz = between(8, 300, random)
    count = int(2 * hertz * length / SAMPLE_RATE) + 4
    periods = np.exp(between(0.002, 0.2, random) * wander(count, 8, random)) / hertz
    pulses = np.resize(
        pulsed_vowel(periods, random.lognormal(0, 0.3 * random.random(), count), [], []), length
    )
    pulses = np.diff(pulses, prepend=0) if random.random() < 0.6 else pulses
    roar = _resonate(coloured_noise(length, random), 2, random)
    room = random.normal(size=800) * np.exp(-np.arange(800) / between(40, 400, random))
    return _resonate(signal.oaconvolve(pulses, room)[:length], 5, random) + between(0.2, 2, random) * roar


def _music(length: int, random: Random) -> np.ndarray:
    """Struck or plucked notes, alone or in chords."""
    sound, beat = np.zeros(length + SAMPLE_RATE), int(between(0.12, 0.9, random) * SAMPLE_RATE)
    seconds, lowest = np.arange(SAMPLE_RATE, dtype=np.float32) / SAMPLE_RATE, between(80, 500, random)
    cycle = np.fft.irfft(np.r_[0, random.lognormal(size=7) / np.arange(1, 8) ** random.uniform(0.5, 2)], 1024)
    decay, voices = np.exp(-seconds / between(0.08, 0.6, random)) * (1 - seconds), random.integers(1, 4)
    for at in range(0, length, beat):
        for note in random.integers(15, size=voices):
            places = seconds * (1024 * lowest * 2 ** (note / 12))
            sound[at : at + SAMPLE_RATE] += cycle[places.astype(int) % 1024] * decay
    return sound[:length]
