"""The named measures, from a session's statistics."""

import math
from statistics import NormalDist
from typing import NamedTuple

import torch
from torch import Tensor, nn

from privsdk._core import SAMPLE_RATE, Measure, TaskKind
from privsdk_export.nets.measures.network import HIGH_OCTAVES, LOW_OCTAVES, LOWEST_EDGE_HZ, MAX_SNR_DB
from privsdk_export.nets.measures.pitch import LOWEST_HZ
from privsdk_export.nets.measures.spectrum import HOP_SECONDS
from privsdk_export.nets.measures.statistics import STEPS_PER_SEMITONE, unpack

_TALK: list[TaskKind] = ["reading", "speech"]
_VOWEL: list[TaskKind] = ["vowel"]
_ALL = _TALK + _VOWEL


def _measure(
    name: str, title: str, unit: str, tasks: list[TaskKind], sensitive: bool, offset: float | None
) -> Measure:
    return Measure(name=name, title=title, unit=unit, tasks=tasks, sensitive=sensitive, log_offset=offset)


MEASURES = [
    _measure("pitch", "Pitch", "Hz", _ALL, False, 0),
    _measure("pitch_spread", "Pitch spread", "semitones", _ALL, False, 0.1),
    _measure("pitch_speed", "Speed of pitch movement", "semitones a second", _TALK, True, 1),
    _measure("hnr", "Harmonics-to-noise ratio", "dB", _ALL, True, None),
    _measure("cpp", "Cepstral peak prominence", "dB", _ALL, True, None),
    _measure("jitter", "Jitter", "%", _VOWEL, True, 0.05),
    _measure("shimmer", "Shimmer", "%", _VOWEL, True, 0.2),
    _measure("spectral_tilt", "Spectral tilt", "dB", _ALL, True, None),
    _measure("first_harmonic", "Strength of the first harmonic", "dB", _ALL, True, None),
    _measure("loudness_spread", "Loudness spread", "dB", _ALL, True, 0.5),
    _measure("voiced_share", "Share of speech that is voiced", "share", _TALK, True, None),
    _measure("speech_rate", "Speech rate", "syllables a second", _TALK, False, 0),
    _measure("articulation_rate", "Articulation rate", "syllables a second", _TALK, False, 0),
    _measure("pause_share", "Share of time in pauses", "share", _TALK, True, None),
    _measure("pause_length", "Pause length", "seconds", _TALK, True, 0),
    _measure("articulation_range", "Range of articulation", "dB", _TALK, True, 0.5),
    _measure("articulation_speed", "Speed of articulation", "dB a second", _TALK, True, 5),
    _measure("phonation_time", "Phonation time", "seconds", _VOWEL, False, 0),
]
CONDITIONS = ["snr", "reverberation", "band_low", "band_high", "clipping"]
CAUSES = [
    "",
    "no speech",
    "too little speech",
    "not measured in this task",
    "too little voice",
    "too few syllables",
    "no pause",
    "no sustained vowel",
]

_MIN_SPEECH_SECONDS = 0.6
_MIN_VOICED_SECONDS = 0.2
_MIN_SYLLABLES = 2.5
# Syllables a second: fewer are a held sound, and more are talk.
_MIN_TALK_RATE, _MAX_VOWEL_RATE = 0.8, 2.0
# The middle one is the median. The spread leaves out the tails, where creak and wrong octaves are.
_QUANTILES = [step / 20 for step in range(2, 19)]


class Summary(NamedTuple):
    values: Tensor
    causes: Tensor
    conditions: Tensor
    seconds: Tensor
    cause: Tensor


class Summarise(nn.Module):
    """`summary.onnx`."""

    def forward(self, statistics: Tensor, vowel: Tensor) -> Summary:
        sums, histogram = unpack(statistics)

        def ratio(name: str, count: str) -> Tensor:
            return sums[name] / (sums[count] + 1e-9)

        pitch, pitch_spread = _median_and_spread(histogram)
        talk_seconds, whole = sums["talking"] * HOP_SECONDS, sums["talking"] + sums["pausing"] + 1e-9
        articulation_rate = ratio("syllables", "talking") / HOP_SECONDS
        no_voice = _cause("too little voice", sums["voiced"] * HOP_SECONDS < _MIN_VOICED_SECONDS)
        no_glide = _cause("too little voice", sums["gliding"] * HOP_SECONDS < _MIN_VOICED_SECONDS)
        is_held = (sums["syllables"] < _MIN_SYLLABLES) | (articulation_rate < _MIN_TALK_RATE)
        no_talk = _cause("too few syllables", is_held)
        no_pause = torch.maximum(no_talk, _cause("no pause", sums["pauses"] < 1))
        is_talk = ~is_held & (articulation_rate > _MAX_VOWEL_RATE)
        no_vowel = _cause(
            "no sustained vowel", is_talk | (sums["cycles"] * HOP_SECONDS < _MIN_VOICED_SECONDS)
        )
        found = {
            "pitch": (pitch, no_voice),
            "pitch_spread": (pitch_spread, no_voice),
            "pitch_speed": (ratio("pitch_steps", "gliding") / HOP_SECONDS, no_glide),
            "hnr": (ratio("hnr", "harmonic"), no_voice),
            "cpp": (ratio("cpp", "near_speech"), 0 * no_voice),
            "jitter": (100 * ratio("jitter", "cycles"), no_vowel),
            "shimmer": (100 * ratio("shimmer", "amplitude"), no_vowel),
            "spectral_tilt": (ratio("spectral_tilt", "voiced"), no_voice),
            "first_harmonic": (ratio("first_harmonic", "voiced"), no_voice),
            "loudness_spread": (ratio("loudness_variance", "voiced").sqrt(), no_voice),
            "voiced_share": (ratio("voiced", "speech"), 0 * no_voice),
            "speech_rate": (sums["syllables"] / whole / HOP_SECONDS, no_talk),
            "articulation_rate": (articulation_rate, no_talk),
            "pause_share": (sums["pausing"] / whole, no_talk),
            "pause_length": (ratio("pausing", "pauses") * HOP_SECONDS, no_pause),
            "articulation_range": (ratio("articulation_variance", "speech").sqrt(), no_talk),
            "articulation_speed": (ratio("articulation_steps", "moving") / HOP_SECONDS, no_talk),
            "phonation_time": (sums["longest_run"] * HOP_SECONDS, no_vowel),
        }
        values, causes = (
            torch.cat(part) for part in zip(*(found[measure.name] for measure in MEASURES), strict=True)
        )
        in_task = by_task(
            vowel, *(torch.tensor([float(task in m.tasks) for m in MEASURES]) for task in ("speech", "vowel"))
        )
        cause = _cause("too little speech", talk_seconds < _MIN_SPEECH_SECONDS)
        cause = cause - (sums["speech"] * HOP_SECONDS < _MIN_VOICED_SECONDS).float()
        causes = torch.where(
            in_task > 0, torch.where(cause > 0, cause, causes), CAUSES.index("not measured in this task")
        )

        learned = torch.cat([sums[name] for name in CONDITIONS]) / (sums["speech"] + 1e-9)
        snr, reverberation, low, high, clipping = learned.clamp(0, 1).split(1)
        conditions = [
            snr * MAX_SNR_DB,
            # A room shows in the gaps and onsets of talk, which a held sound lacks.
            torch.where(is_held | (vowel > 0), math.nan, reverberation * reverberation),
            LOWEST_EDGE_HZ * torch.exp(low * (LOW_OCTAVES * math.log(2))),
            SAMPLE_RATE / 2 * torch.exp(high * (-HIGH_OCTAVES * math.log(2))),
            clipping,
        ]
        return Summary(
            torch.where(causes > 0, math.nan, values),
            causes,
            torch.where(cause > 0, math.nan, torch.cat(conditions)),
            talk_seconds,
            cause,
        )


def by_task(vowel: Tensor, for_talk: Tensor, for_vowel: Tensor) -> Tensor:
    return for_talk + vowel * (for_vowel - for_talk)


def _cause(text: str, holds: Tensor) -> Tensor:
    return holds.float() * CAUSES.index(text)


def _median_and_spread(histogram: Tensor) -> tuple[Tensor, Tensor]:
    """Return Hz, and the standard deviation in semitones of a normal distribution with such quantiles."""
    upto = histogram.cumsum(0)
    wanted = torch.tensor(_QUANTILES)[:, None] * upto[-1]
    quantiles = ((wanted - upto + histogram) / (histogram + 1e-9)).clamp(0, 1).sum(dim=1) / STEPS_PER_SEMITONE
    middle = len(_QUANTILES) // 2
    # Between a high and a low stretch of pitch, the bare median would jump with a single frame.
    median = quantiles[middle - 1 : middle + 2].mean(dim=0, keepdim=True)
    normal = torch.tensor([NormalDist().inv_cdf(share) for share in _QUANTILES])
    spread = (quantiles * normal / (normal * normal).sum()).sum(dim=0, keepdim=True)
    return LOWEST_HZ * torch.exp(median * (math.log(2) / 12)), spread.relu()
