"""The named measures, from a session's statistics. Each is a number, or absent with a cause."""

import math
from statistics import NormalDist
from typing import NamedTuple

import torch
from torch import Tensor, nn

from privsdk._core import SAMPLE_RATE
from privsdk_export.nets.measures import network
from privsdk_export.nets.measures.pitch import LOWEST_HZ
from privsdk_export.nets.measures.spectrum import DECIBELS, HOP_SECONDS
from privsdk_export.nets.measures.sums import FRAME_SUMS, STEPS_PER_SEMITONE, TREMOR_LAGS, unpack
from privsdk_export.nets.measures.tasks import KINDS, NAMES, is_kind
from privsdk_export.nets.measures.timing import summarise_intervals
from privsdk_export.nets.measures.tremor import summarise_tremor

CONDITIONS = [
    *("snr", "reverberation", "band_low", "band_high", "clipping"),
    *("other_voices", "suppression", "background"),
]
CAUSES = [
    *("", "no speech", "too little speech", "not measured in this task", "too little voice"),
    *("too few syllables", "no pause", "no sustained vowel", "wrong task", "too noisy"),
    *("no regular tremor", "no background"),
]

_MIN_SECONDS = {"reading": 3, "speech": 0.6, "vowel": 0.7, "syllables": 0.3}
_MIN_VOICED_SECONDS, _MIN_VOICED_SHARE = 0.2, 0.08
# Of the frames, the least that sound like the task. It is low, since an ill voice is unlike any task.
_MIN_FIT = 0.15
_MIN_SNR_DB = 3
_MIN_SYLLABLES, _MIN_TALK_RATE, _MIN_INTERVALS = 2.5, 0.8, 3
_MIN_TREMOR_SECONDS, _MIN_REGULARITY = 1, 0.25
_MIN_TREMOR_PERCENT = (1.0, 6.0)
_MIN_QUIET_SECONDS = 0.15
# The middle one is the median. The spread leaves out the tails, where creak and wrong octaves are.
_QUANTILES = [step / 20 for step in range(2, 19)]

_HOARSE_MEASURES = (
    *(
        "pitch",
        "cpp",
        "hnr",
        "spectral_tilt",
        "first_harmonic",
        "loudness_spread",
        "pitch_spread",
        "pitch_speed",
    ),
    *("voiced_share", "articulation_range", "articulation_speed", "formant_range"),
)

_Found = dict[str, tuple[Tensor, Tensor]]
"""Each measure's value, and the number of the cause for which it is absent, or 0."""


class Summary(NamedTuple):
    values: Tensor
    causes: Tensor
    conditions: Tensor
    seconds: Tensor
    cause: Tensor


class _Sums:
    def __init__(self, statistics: Tensor) -> None:
        self.parts = unpack(statistics)
        names = (*FRAME_SUMS, "pauses", "pausing", "talking", "cycles", "jitter", "shimmer", "amplitude")
        joined = torch.cat([self.parts[name] for name in ("frames", "timing", "cycles")])
        self._named = dict(zip(names, joined.split(1), strict=True))

    def __getitem__(self, name: str) -> Tensor:
        return self._named[name]

    def ratio(self, name: str, count: str) -> Tensor:
        return self[name] / (self[count] + 1e-9)

    def seconds(self, name: str) -> Tensor:
        return self[name] * HOP_SECONDS


class Summarise(nn.Module):
    """`summary.onnx`. `hoarseness` holds each kind's weights for `signs_of_hoarseness`."""

    def __init__(self, hoarseness: Tensor) -> None:
        super().__init__()
        self.hoarseness = hoarseness

    def forward(self, statistics: Tensor, task: Tensor, clipped: Tensor) -> Summary:
        sums = _Sums(statistics)
        found = _of_voice(sums) | _of_talk(sums) | _of_vowel(sums) | _of_syllables(sums)
        root = (self.hoarseness[task.argmax()] * _signs(sums, found)).sum(dim=0, keepdim=True).clamp(0, 10)
        found["hoarseness"] = (root * root, _cause("too little voice", root.isnan()))
        values, causes = (torch.cat(part) for part in zip(*(found[name] for name in NAMES), strict=True))

        conditions = _conditions(sums, task, clipped)
        cause = _why_unusable(sums, task, conditions[:1], found)
        in_task = task @ torch.tensor(
            [[float(name in kind["measures"]) for name in NAMES] for kind in KINDS.values()]
        )
        causes = torch.where(in_task > 0, _first(cause, causes), CAUSES.index("not measured in this task"))
        return Summary(
            torch.where(causes > 0, math.nan, values),
            causes,
            torch.where(cause > 0, math.nan, conditions),
            sums.seconds("talking"),
            cause,
        )


def signs_of_hoarseness(statistics: Tensor) -> Tensor:
    """Return 1, the qualities' means, and some measures."""
    sums = _Sums(statistics)
    return _signs(sums, _of_voice(sums) | _of_talk(sums))


def _signs(sums: _Sums, found: _Found) -> Tensor:
    """A whisper needs them all too, so a measure that is absent counts as 0."""
    means = sums.parts["qualities"] / (sums["audible"] + 1e-9)
    values, causes = (
        torch.cat(part) for part in zip(*(found[name] for name in _HOARSE_MEASURES), strict=True)
    )
    values = torch.where(causes > 0, 0, values)
    return torch.cat([torch.ones(1), means, values.sign() * torch.log(1 + values.abs())])


def _why_unusable(sums: _Sums, task: Tensor, snr: Tensor, found: _Found) -> Tensor:
    talk, vowel, syllables = (sums.parts["utterances"] / (sums["person"] + 1e-9)).split(1)
    fit = task @ torch.stack([talk, talk, vowel, syllables])
    is_short = sums.seconds("talking") < task @ torch.tensor([[_MIN_SECONDS[kind]] for kind in KINDS])
    is_short = is_short | (is_kind(task, "syllables") * found["syllable_rate"][1] > 0)
    level, no_background = found["voice_level"]
    return _first(
        _cause("no speech", sums.seconds("person") < _MIN_VOICED_SECONDS),
        # So little says nothing sure about the task.
        _cause("too little speech", is_short & (sums.seconds("person") < 1)),
        _cause("wrong task", fit < _MIN_FIT),
        _cause("too little speech", is_short),
        _cause("too noisy", (snr < _MIN_SNR_DB) & (level < 2 * _MIN_SNR_DB) & (no_background == 0)),
    )


def _no_voice(sums: _Sums, name: str = "voiced") -> Tensor:
    is_scant = (sums.seconds(name) < _MIN_VOICED_SECONDS) | (sums.ratio(name, "speech") < _MIN_VOICED_SHARE)
    return _cause("too little voice", is_scant)


def _of_voice(sums: _Sums) -> _Found:
    (pitch, pitch_spread), no_voice = _median_and_spread(sums.parts["pitches"]), _no_voice(sums)
    speech_db = DECIBELS * torch.log(sums.ratio("power", "speech") + 1e-30)
    no_background = _cause("no background", sums.seconds("quiet") < _MIN_QUIET_SECONDS)
    return {
        "pitch": (pitch, no_voice),
        "pitch_spread": (pitch_spread, no_voice),
        "hnr": (sums.ratio("hnr", "harmonic"), no_voice),
        "cpp": (sums.ratio("cpp", "near_speech"), torch.zeros(1)),
        "spectral_tilt": (sums.ratio("spectral_tilt", "voiced"), no_voice),
        "first_harmonic": (sums.ratio("first_harmonic", "voiced"), no_voice),
        "loudness_spread": (sums.ratio("loudness_variance", "voiced").sqrt(), no_voice),
        "voice_level": (speech_db - sums.ratio("background", "quiet"), no_background),
    }


def _of_talk(sums: _Sums) -> _Found:
    whole, rate = sums["talking"] + sums["pausing"] + 1e-9, sums.ratio("syllables", "talking") / HOP_SECONDS
    no_talk = _cause("too few syllables", (sums["syllables"] < _MIN_SYLLABLES) | (rate < _MIN_TALK_RATE))
    no_pause = _first(no_talk, _cause("no pause", sums["pauses"] < 1))
    return {
        "pitch_speed": (sums.ratio("pitch_steps", "gliding") / HOP_SECONDS, _no_voice(sums, "gliding")),
        "voiced_share": (sums.ratio("voiced", "speech"), torch.zeros(1)),
        "speech_rate": (sums["syllables"] / whole / HOP_SECONDS, no_talk),
        "articulation_rate": (rate, no_talk),
        "pause_share": (sums["pausing"] / whole, no_talk),
        "pause_length": (sums.ratio("pausing", "pauses") * HOP_SECONDS, no_pause),
        "articulation_range": (sums.ratio("articulation_variance", "speech").sqrt(), no_talk),
        "articulation_speed": (sums.ratio("articulation_steps", "moving") / HOP_SECONDS, no_talk),
        "formant_range": (sums.ratio("formant_variance", "voiced").sqrt(), _first(no_talk, _no_voice(sums))),
    }


def _of_vowel(sums: _Sums) -> _Found:
    no_cycles = _first(_no_voice(sums), _no_voice(sums, "cycles"))
    tremor, held = summarise_tremor(sums.parts["tremor"]), sums.parts["tremor"][2 * TREMOR_LAGS :][:1]
    too_brief = _first(
        _no_voice(sums), _cause("no sustained vowel", held * HOP_SECONDS < _MIN_TREMOR_SECONDS)
    )
    clearness = tremor.regularity * (tremor.percent > torch.tensor(_MIN_TREMOR_PERCENT)).float()
    no_tremor = _cause("no regular tremor", clearness.max() < _MIN_REGULARITY)
    return {
        "jitter": (100 * sums.ratio("jitter", "cycles"), no_cycles),
        "shimmer": (100 * sums.ratio("shimmer", "amplitude"), no_cycles),
        "phonation_time": (sums.parts["carried"][2:] * HOP_SECONDS, torch.zeros(1)),
        "tremor_rate": (tremor.hertz[clearness.argmax()[None]], _first(too_brief, no_tremor)),
        "tremor_depth": (tremor.percent[:1], too_brief),
        "tremor_loudness": (tremor.percent[1:], too_brief),
    }


def _of_syllables(sums: _Sums) -> _Found:
    count, seconds, irregularity = summarise_intervals(sums.parts["intervals"])
    too_few = _cause("too few syllables", count < _MIN_INTERVALS)
    return {
        "syllable_rate": (1 / (seconds + 1e-9), too_few),
        "syllable_irregularity": (irregularity, too_few),
    }


def _conditions(sums: _Sums, task: Tensor, clipped: Tensor) -> Tensor:
    learned = (sums.parts["conditions"] / (sums["speech"] + 1e-9)).clamp(0, 1)
    clipping, snr, reverberation, low, high, other_voices, suppression = learned.split(1)
    # Without a gap to measure it in, the background is estimated from the speech.
    background = torch.where(
        sums.seconds("quiet") < _MIN_QUIET_SECONDS,
        DECIBELS * torch.log(sums.ratio("power", "speech") + 1e-30) - snr * network.MAX_SNR_DB,
        sums.ratio("background", "quiet"),
    )
    conditions = [
        snr * network.MAX_SNR_DB,
        # A room shows in the gaps and onsets of talk, which a held sound lacks.
        torch.where(is_kind(task, "vowel") > 0, math.nan, reverberation * reverberation),
        network.LOWEST_EDGE_HZ * torch.exp(low * (network.LOW_OCTAVES * math.log(2))),
        SAMPLE_RATE / 2 * torch.exp(high * (-network.HIGH_OCTAVES * math.log(2))),
        torch.maximum(clipping, clipped),
        other_voices,
        suppression * network.MAX_SUPPRESSION_DB,
        background,
    ]
    return torch.cat(conditions)


def _cause(text: str, holds: Tensor) -> Tensor:
    return holds.float() * CAUSES.index(text)


def _first(cause: Tensor, *others: Tensor) -> Tensor:
    return torch.where(cause > 0, cause, _first(*others)) if others else cause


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
