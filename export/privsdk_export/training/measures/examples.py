"""Training examples: a clean utterance as it would be recorded at home, in conditions that are all known."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage, signal
from torch import Tensor

from privsdk._core import SAMPLE_RATE
from privsdk_export.data.acoustics import convolve, limit_band, room_response
from privsdk_export.data.augment import background_noise, coloured_noise, microphone_response
from privsdk_export.data.degrade import add_noise, through_codec
from privsdk_export.data.disturbances import (
    animal_call,
    brief_sound,
    everyday_sound,
    hum,
    phone_suppression,
    second_microphone,
)
from privsdk_export.data.voices import between
from privsdk_export.nets.measures import network
from privsdk_export.nets.measures.frames import FrameAnalysis, Frames
from privsdk_export.nets.measures.spectrum import HOP_SAMPLES, standardise
from privsdk_export.training.measures.sources import (
    SILENT_LABELS,
    SPEECH,
    UNPITCHED,
    Random,
    Source,
    frame_power,
    in_an_ill_voice,
)

PHONES = 40
"""ARPAbet's, and the blank."""

# Examples of one length make a batch, so lengths are multiples of this many frames.
_LENGTH_STEP = 25
_EARLY_SAMPLES = SAMPLE_RATE // 50
_NYQUIST = SAMPLE_RATE / 2
_CLEARLY_PERIODIC = 0.4


class Example(NamedTuple):
    features: Tensor
    """`[FEATURES, frames]`."""
    plain: Tensor
    """The features of the same speech as it was, without a room or anything added."""
    labels: Tensor
    """`[LABELS, frames]`."""
    conditions: Tensor
    """As the network gives them; NaN without speech."""
    syllables: Tensor
    """Their count, or NaN."""
    phones: Tensor


class Surroundings(NamedTuple):
    noises: Sequence[np.ndarray]
    voices: Sequence[np.ndarray]
    """Talk, for a television or people in the room."""


def speech_example(source: Source, around: Surroundings, random: Random) -> Example:
    source = _with_waits(in_an_ill_voice(source, random), random)
    is_speech = source.labels[SPEECH] > 0
    samples, late_share = _through_a_room(source.samples, random)
    background, other_voices = _background(samples, is_speech, around, random)
    low_hz, cut_hz, order = _band(random)
    parts = [samples, background]
    if low_hz or cut_hz < _NYQUIST:
        parts = [limit_band(part, low_hz, cut_hz, order) for part in parts]
    power = frame_power(parts[0])[is_speech].mean()
    # Hum is mostly below the band in which speech is found, and still spoils the measures.
    noise_power = (frame_power(parts[1]).mean() + parts[1].var()) / 2
    snr_db = -10 * math.log10(noise_power / power + source.noise_share)
    samples = parts[0] + parts[1]
    if random.random() < 0.35:
        samples = samples + math.sqrt(power) * _brief_sounds(is_speech, around.noises, random)

    suppressed_db = 0.0
    if (~is_speech).mean() > 0.2 and random.random() < 0.15:
        suppressed = phone_suppression(samples.astype(np.float32), random)
        suppressed_db = 10 * np.median(np.log10(frame_power(samples) / frame_power(suppressed))[~is_speech])
        samples = suppressed
    conditions = [
        (snr_db + suppressed_db) / network.MAX_SNR_DB,
        math.sqrt(late_share),
        math.log2(max(low_hz / network.LOWEST_EDGE_HZ, 1)) / network.LOW_OCTAVES,
        math.log2(_NYQUIST / min(source.high_hz, cut_hz)) / network.HIGH_OCTAVES,
        other_voices,
        suppressed_db / network.MAX_SUPPRESSION_DB,
    ]
    return _example(source, samples, np.clip(conditions, 0, 1), random)


def sound_example(around: Surroundings, random: Random) -> Example:
    """Return some seconds without speech."""
    frames = _LENGTH_STEP * int(random.integers(2, 15))
    length, noises = frames * HOP_SAMPLES, around.noises
    samples = everyday_sound(length, noises, random) + 1e-9 * random.normal(size=length)
    if around.voices and random.random() < 0.12:
        samples = 1e-9 * random.normal(size=length)
        call = animal_call(around.voices[int(random.integers(len(around.voices)))], random)[:length]
        samples[random.integers(length - len(call) + 1) :][: len(call)] += call
    if random.random() < 0.2:
        samples = add_noise(samples, everyday_sound(length, noises, random), random.uniform(0, 20))
    samples = _through_a_room(samples, random)[0]
    if random.random() < 0.8:
        samples = add_noise(samples, coloured_noise(length, random), random.uniform(10, 70))
    samples = limit_band(samples, *_band(random))
    source = Source(samples, SILENT_LABELS.repeat(frames, axis=1), syllables=0)
    return _example(source, samples, np.full(len(network.CONDITIONS), math.nan), random)


def _with_waits(source: Source, random: Random) -> Source:
    """Cut the silence around the speech, or add silence before, within and after, up to a shared length."""
    samples, labels = source.samples, source.labels
    level = math.sqrt(source.noise_share * frame_power(samples)[labels[SPEECH] > 0].mean())
    if random.random() < 0.5:
        first, last = np.flatnonzero(labels[SPEECH])[[0, -1]] + np.array([-2, 3]) * random.integers(2)
        first, last = max(first, 0), max(last, first + 1)
        samples, labels = samples[first * HOP_SAMPLES : last * HOP_SAMPLES], labels[:, first:last]
    frames = labels.shape[1]
    spare = -frames % _LENGTH_STEP + _LENGTH_STEP * int(between(1, 16, random)) * (random.random() < 0.45)
    gaps = np.flatnonzero(ndimage.binary_erosion(labels[SPEECH] == 0, np.ones(3)))
    places = [0, random.choice(gaps) if len(gaps) and random.random() < 0.4 else 0, frames]
    added = np.repeat(places, random.multinomial(spare, random.dirichlet([1, 1, 1])))
    silence = coloured_noise(max(spare, 1) * HOP_SAMPLES, random)
    silence *= (random.random() < 0.7) * level / math.sqrt(frame_power(silence).mean())
    framed = np.insert(
        samples.reshape(-1, HOP_SAMPLES), added, silence.reshape(-1, HOP_SAMPLES)[:spare], axis=0
    )
    return source._replace(samples=framed.ravel(), labels=np.insert(labels, added, SILENT_LABELS, axis=1))


def _through_a_room(samples: np.ndarray, random: Random) -> tuple[np.ndarray, float]:
    """Return what a microphone hears, and the share of it that is the room's."""
    if random.random() < 0.5:
        samples = signal.oaconvolve(samples, microphone_response(random).astype(np.float32), mode="same")
    if random.random() < 0.08:
        samples = second_microphone(samples, random)
    if random.random() > 0.35:
        return samples, 0
    response = room_response(0.15 * 8 ** random.random(), random.uniform(-10, 18), random).astype(np.float32)
    return convolve(samples, response), float(np.square(response[_EARLY_SAMPLES:]).sum())


def _background(
    samples: np.ndarray, is_speech: np.ndarray, around: Surroundings, random: Random
) -> tuple[np.ndarray, float]:
    """Return the steady noise, hum and other voices, and how near those voices are, from 0 to 1."""
    length, power = len(samples), frame_power(samples)[is_speech].mean()
    total, other_voices = np.zeros(length), 0.0

    def below(sound: np.ndarray, decibels: float) -> np.ndarray:
        sound = np.resize(sound, length)
        return sound * math.sqrt(power / 10 ** (decibels / 10) / (np.mean(sound * sound) + 1e-20))

    if random.random() < 0.55:
        noise = (
            background_noise(length, around.noises, random)
            if random.random() < 0.8
            else random.normal(size=length)
        )
        total += below(noise, random.uniform(0, 22) if random.random() < 0.35 else random.uniform(15, 50))
    if random.random() < 0.1:
        total += below(hum(length, random), random.uniform(8, 35))
    if random.random() < 0.05:
        total += below(everyday_sound(length, around.noises, random), random.uniform(12, 30))
    if around.voices and random.random() < 0.22:
        voices = np.concatenate(
            [around.voices[index] for index in random.integers(len(around.voices), size=3)]
        )
        voices = np.resize(np.roll(voices, random.integers(len(voices))), length)
        decibels = random.uniform(11, 30)
        total += below(_through_a_room(voices, random)[0], decibels)
        other_voices = (network.FAINTEST_VOICES_DB - decibels) / 25
    return total, other_voices


def _band(random: Random) -> tuple[float, float, int]:
    """Return its two ends in Hz, and the order of the filter."""
    draw = random.random()
    if draw < 0.12:
        return random.choice([0, 0, 300]), random.choice([3900, 3900, 3400]), 0
    if draw > 0.35:
        return 0, _NYQUIST, 1
    low_hz = network.LOWEST_EDGE_HZ * 2 ** random.uniform(0, network.LOW_OCTAVES) * (random.random() < 0.7)
    cut_hz = _NYQUIST / 2 ** (random.uniform(0, network.HIGH_OCTAVES) * (random.random() < 0.7))
    return low_hz, cut_hz, random.choice([0, 0, 3, 4, 6, 8, 12])


def _brief_sounds(is_speech: np.ndarray, noises: Sequence[np.ndarray], random: Random) -> np.ndarray:
    """Return up to three in the gaps, on a scale where the speech has a root mean square of 1."""
    total = np.zeros(len(is_speech) * HOP_SAMPLES)
    for _ in range(random.integers(1, 4)):
        sound = brief_sound(noises, random)
        frames = min(np.flatnonzero(abs(sound) > 0.03).max(initial=0) // HOP_SAMPLES + 2, len(is_speech))
        if len(free := np.flatnonzero(np.convolve(is_speech, np.ones(frames), "valid") == 0)):
            part = total[random.choice(free) * HOP_SAMPLES + random.integers(HOP_SAMPLES) :][: len(sound)]
            part += between(0.7, 30, random) * sound[: len(part)]
    return total


def _example(source: Source, recorded: np.ndarray, conditions: np.ndarray, random: Random) -> Example:
    samples = (0.7 * recorded / (np.abs(recorded).max() + 1e-20)).astype(np.float32)
    if random.random() < 0.08:
        samples = samples.clip(-(limit := between(0.1, 0.6, random)), limit)
    if random.random() < 0.06:
        samples = through_codec(samples, "opus", int(random.integers(12_000, 32_000)))
    if random.random() < 0.05:
        samples += random.normal(0, 0.1) * np.exp(-np.arange(len(samples)) / between(500, 16_000, random))
    frames, labels = _analyse(samples), torch.tensor(source.labels)
    plain = frames if recorded is source.samples else _analyse(source.samples)
    # Recorded speech has breath and creak of its own, which nobody has marked.
    labels[UNPITCHED, (labels[UNPITCHED] == 0) & (frames.periodicity < _CLEARLY_PERIODIC)] = math.nan
    return Example(
        frames.features.half(),
        plain.features.half(),
        labels.half(),
        torch.tensor(conditions, dtype=torch.float32),
        torch.tensor(float(source.syllables)),
        torch.tensor(source.phones, dtype=torch.long),
    )


@torch.no_grad()
def _analyse(samples: np.ndarray) -> Frames:
    return _analysis()(standardise(torch.tensor(samples, dtype=torch.float32))[0])


_analysis = cache(FrameAnalysis)
