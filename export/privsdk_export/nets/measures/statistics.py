"""From a block's frames to statistics of a fixed size, which grow block by block into a session's."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from privsdk._core import SAMPLE_RATE
from privsdk_export.nets.measures.frames import FrameAnalysis, Frames
from privsdk_export.nets.measures.network import SpeechNetwork
from privsdk_export.nets.measures.pitch import LOWEST_HZ, OCTAVES
from privsdk_export.nets.measures.spectrum import DECIBELS, Counted, standardise

STEPS_PER_SEMITONE = 16
PITCH_STEPS = math.ceil(12 * OCTAVES * STEPS_PER_SEMITONE)
_FRAME_SUMS = (
    *("speech", "syllables", "articulation_variance", "moving", "articulation_steps", "near_speech", "cpp"),
    *("harmonic", "hnr", "voiced", "spectral_tilt", "first_harmonic", "loudness_variance"),
    *("gliding", "pitch_steps"),
)
# The conditions are weighted by each block's frames of speech.
SUMS = (
    *_FRAME_SUMS,
    "pauses",
    "pausing",
    "talking",
    "clipping",
    "snr",
    "reverberation",
    "band_low",
    "band_high",
)
CYCLE_SUMS = ("cycles", "jitter", "shimmer", "amplitude")
# What one block tells the next. Zeros mean that nothing came before.
CARRIED = ("reach", "run", "longest_run", "loudest")
STATISTICS = len(SUMS) + len(CARRIED) + PITCH_STEPS + len(CYCLE_SUMS)

_MIN_PAUSE_FRAMES = 10
# A longer silence ends the talk, and is no pause in it.
_MAX_PAUSE_FRAMES = 500
# Shares of the loud frames' power.
_MIN_VOICE_LEVEL, _DIGITAL_SILENCE = 0.01, 1e-9
_MIN_PERIODICITY, _MIN_CORRELATION, _MIN_HARMONIC_CORRELATION = 0.2, 0.5, 0.3
_MAX_GLIDE_SEMITONES = 2.5
_NEAR_FRAMES = 4
# The bands from 250 to 3400 Hz, and how many cosines describe their shape.
_FIRST_BAND, _SHAPE_BANDS, _SHAPES = 3, 15, 4


class BlockStatistics(Counted):
    """`frames.onnx`."""

    def __init__(self, network: SpeechNetwork) -> None:
        super().__init__()
        self.analysis, self.network = FrameAnalysis(), network

    def forward(self, samples: Tensor, statistics: Tensor, vowel: Tensor) -> tuple[Tensor, Tensor]:
        """Return the updated statistics, and each frame's period in samples, which is 0 without a voice."""
        standard, peak = standardise(samples)
        frames = self.analysis(standard)
        heard = self.network(frames.features[None])
        sums, carried, histogram, cycles = statistics.split(
            [len(SUMS), len(CARRIED), PITCH_STEPS, len(CYCLE_SUMS)]
        )
        reach, run, longest_run, loudest = carried.split(1)
        period, periodicity, correlation = frames.pitch

        audible = (frames.level > _MIN_VOICE_LEVEL).float()
        periodic = audible * ((periodicity > _MIN_PERIODICITY) & (correlation > _MIN_CORRELATION)).float()
        # A vowel is whatever is periodic, so the room's hum before or after it is told apart by its level.
        level = peak * periodic.max()[None]
        kept = 1 - vowel * (level > 10 * loudest).float()
        speech = (heard.speech_logit[0] > 0).float()
        speech = speech + vowel * (periodic * (level > loudest / 10).float() - speech)
        voiced = periodic * speech
        voiced = voiced * (_before(voiced) + _after(voiced)).clamp(max=1)

        semitones = torch.log(SAMPLE_RATE / LOWEST_HZ / period) * (12 / math.log(2))
        terms = self._of_voice(frames, semitones, speech * audible, voiced)
        terms |= self._of_speech(frames, heard.syllables[0], speech)
        frame_sums = torch.stack([terms[name] for name in _FRAME_SUMS]).sum(dim=1)
        pauses, reach, run, longest_run = _timing(speech, kept * reach, kept * run, kept * longest_run)
        conditions = torch.cat([_clipped_share(samples), heard.conditions[0]])
        added = [frame_sums, pauses, speech.sum() * conditions]
        steps = (semitones * STEPS_PER_SEMITONE).clamp(0, PITCH_STEPS - 1).long()
        updated = [
            kept * sums + torch.cat(added),
            *(reach, run, longest_run, torch.maximum(level, loudest)),
            (kept * histogram).scatter_add(0, steps, voiced),
            kept * cycles,
        ]
        return torch.cat(updated), period * voiced

    def _of_voice(
        self, frames: Frames, semitones: Tensor, audible: Tensor, voiced: Tensor
    ) -> dict[str, Tensor]:
        correlation = frames.pitch.correlation.clamp(0.01, 0.9999)
        harmonic = audible * (correlation > _MIN_HARMONIC_CORRELATION).float()
        glide = (semitones - _before(semitones)).abs()
        gliding = voiced * _before(voiced) * (glide < _MAX_GLIDE_SEMITONES).float()
        tilt, first_harmonic = self._balance(frames)
        return {
            "harmonic": harmonic,
            "hnr": harmonic * DECIBELS * torch.log(correlation / (1 - correlation)),
            "voiced": voiced,
            "spectral_tilt": voiced * tilt,
            "first_harmonic": voiced * first_harmonic,
            "loudness_variance": voiced * _deviations(DECIBELS * frames.level.log(), voiced),
            "gliding": gliding,
            "pitch_steps": gliding * glide,
        }

    def _of_speech(self, frames: Frames, syllables: Tensor, speech: Tensor) -> dict[str, Tensor]:
        shape = self._spectral_shape(frames)
        steps, moving = shape - _before(shape), speech * _before(speech)
        near = functional.max_pool1d(speech[None, None], 2 * _NEAR_FRAMES + 1, 1, _NEAR_FRAMES)[0, 0]
        sounding = near * (frames.level > _DIGITAL_SILENCE).float()
        return {
            "speech": speech,
            "syllables": near * syllables,
            "articulation_variance": speech * _deviations(shape, speech).sum(dim=0),
            "moving": moving,
            "articulation_steps": moving * (steps * steps).sum(dim=0).sqrt(),
            "near_speech": sounding,
            "cpp": sounding * frames.cepstral_peak_db,
        }

    def _spectral_shape(self, frames: Frames) -> Tensor:
        """Return the envelope's broad shape, in dB, which follows the jaw, the tongue and the lips."""
        orders, places = self.counting[1 : _SHAPES + 1, None], self.counting[:_SHAPE_BANDS] + 0.5
        cosines = torch.cos(orders * places * (math.pi / _SHAPE_BANDS)) * (
            DECIBELS * math.sqrt(2) / _SHAPE_BANDS
        )
        # The floor keeps faint noise out of the shape.
        return cosines @ torch.log(frames.bands[_FIRST_BAND : _FIRST_BAND + _SHAPE_BANDS] + 1e-4)

    def _balance(self, frames: Frames) -> tuple[Tensor, Tensor]:
        """Return the spectral tilt, and the first harmonic against the rest, both in dB."""
        low, high = torch.cat([self.analysis.band(40, 1000), self.analysis.band(1000, 4000)]) @ frames.power
        is_first = (self.hertz(48)[2:, None] < 1.5 * SAMPLE_RATE / frames.pitch.period_samples).float()
        first = (frames.power[2:48] * is_first).sum(dim=0)
        rest = (low + high - first).clamp(min=0) + 1e-4 * first
        return DECIBELS * torch.log(high / low), DECIBELS * torch.log(first / rest)


def _before(values: Tensor) -> Tensor:
    return functional.pad(values[..., :-1], (1, 0))


def _after(values: Tensor) -> Tensor:
    return functional.pad(values[1:], (0, 1))


def _deviations(values: Tensor, mask: Tensor) -> Tensor:
    """Return squared distances from the block's own mean, so that a change of gain between blocks is none."""
    centred = values - (values * mask).sum(dim=-1, keepdim=True) / (mask.sum() + 1e-9)
    return centred * centred


def _clipped_share(samples: Tensor) -> Tensor:
    sizes = samples.abs()
    return (sizes > 0.995 * sizes.max()).float().mean()[None]


def _timing(
    speech: Tensor, reach: Tensor, run: Tensor, longest: Tensor
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the count of pauses, their frames and the frames of talk between them, and what is carried on.

    `reach` is how many more frames the last speech waits for the next, and `run` is its unbroken length.
    """
    places = torch.cat([reach - (_MAX_PAUSE_FRAMES + 2), speech.nonzero()[:, 0].float()])
    gaps = places[1:] - places[:-1] - 1
    breaks = (gaps >= _MIN_PAUSE_FRAMES).float()
    is_pause = breaks * (gaps <= _MAX_PAUSE_FRAMES).float()
    talk = 1 + gaps * (1 - breaks)
    totals = torch.cat([run, talk]).cumsum(0)
    ends = torch.cat([torch.zeros(1), totals[torch.cat([breaks, torch.ones(1)]).nonzero()[:, 0]]])
    runs = ends[1:] - ends[:-1]
    frames = torch.ones_like(speech).sum()
    sums = torch.stack([is_pause, is_pause * gaps, talk]).sum(dim=1)
    return (
        sums,
        (places[-1:] - frames + (_MAX_PAUSE_FRAMES + 2)).relu(),
        runs[-1:],
        torch.maximum(longest, runs.max()),
    )


def unpack(statistics: Tensor) -> tuple[dict[str, Tensor], Tensor]:
    """Return each sum by name, as `[1]`, and the histogram of the pitch."""
    first, histogram, last = statistics.split([len(SUMS) + len(CARRIED), PITCH_STEPS, len(CYCLE_SUMS)])
    return dict(
        zip((*SUMS, *CARRIED, *CYCLE_SUMS), torch.cat([first, last]).split(1), strict=True)
    ), histogram
