"""From a block's frames to statistics of a fixed size, which grow block by block into a session's."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from privsdk._core import SAMPLE_RATE
from privsdk_export.nets.measures.frames import FrameAnalysis, Frames
from privsdk_export.nets.measures.network import LEARNED_CONDITIONS, SpeechNetwork
from privsdk_export.nets.measures.pitch import LOWEST_HZ, OCTAVES, cut, find_peak, shifted
from privsdk_export.nets.measures.spectrum import DECIBELS, Counted, frame_centres, standardise

STEPS_PER_SEMITONE = 16
PITCH_STEPS = math.ceil(12 * OCTAVES * STEPS_PER_SEMITONE)
# Counts of frames, each followed by the sums over those frames.
SUMS = (
    *("speech", "syllables", "articulation_variance"),
    *("moving", "articulation_steps"),
    *("near_speech", "cpp"),
    *("harmonic", "hnr"),
    *("voiced", "spectral_tilt", "first_harmonic", "loudness_variance"),
    *("gliding", "pitch_steps"),
    *("pauses", "pausing", "talking"),
    *("clipping", "weight", "snr", "reverberation", "band_low", "band_high"),
)
CYCLE_SUMS = ("cycles", "jitter", "shimmer", "amplitude")
# What one block tells the next. Zeros mean that nothing came before.
CARRIED = ("reach", "run", "longest_run", "loudest")
STATISTICS = len(SUMS) + len(CARRIED) + PITCH_STEPS + len(CYCLE_SUMS)

_MIN_PAUSE_FRAMES = 10
# A longer silence ends the talk, and is no pause in it.
_MAX_PAUSE_FRAMES = 500
# Shares of the loud frames' power.
_MIN_VOICE_LEVEL = 0.01
_MIN_PERIODICITY, _MIN_CORRELATION = 0.2, 0.5
_MAX_GLIDE_SEMITONES = 2.5
_NEAR_FRAMES = 4
# The bands from 250 to 3400 Hz, and how many cosines describe their shape.
_FIRST_BAND, _SHAPE_BANDS, _SHAPES = 3, 15, 4
_CYCLE_SAMPLES, _PULSE_SAMPLES, _CYCLE_REACH = 256, 104, 5


class BlockStatistics(Counted):
    """`frames.onnx`."""

    def __init__(self, network: SpeechNetwork) -> None:
        super().__init__()
        self.analysis, self.network = FrameAnalysis(), network

    def forward(self, samples: Tensor, statistics: Tensor, vowel: Tensor) -> tuple[Tensor, Tensor]:
        """Return the updated statistics, and each frame's period in samples, which is 0 without a voice."""
        standard = standardise(samples)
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
        level = (samples - samples.mean()).abs().max()[None] * periodic.max()
        kept = 1 - vowel * (level > 10 * loudest).float()
        speech = (heard.speech_logit[0] > 0).float()
        speech = speech + vowel * (periodic * (level > loudest / 10).float() - speech)
        voiced = periodic * speech
        voiced = voiced * (_before(voiced) + _after(voiced)).clamp(max=1)

        semitones = torch.log(SAMPLE_RATE / LOWEST_HZ / period) * (12 / math.log(2))
        glide = (semitones - _before(semitones)).abs()
        bounded = correlation.clamp(0.01, 0.9999)
        shape = self._spectral_shape(frames)
        shape_steps = shape - _before(shape)
        near_speech = functional.max_pool1d(speech[None, None], 2 * _NEAR_FRAMES + 1, 1, _NEAR_FRAMES)[0, 0]
        pauses, reach, run, longest_run = _timing(
            speech, *(kept * value for value in (reach, run, longest_run))
        )
        spoken = speech.sum()[None]
        added = [
            *_summed(
                speech, _deviations(shape, speech).sum(dim=0), syllables=heard.syllables[0] * near_speech
            ),
            *_summed(speech * _before(speech), (shape_steps * shape_steps).sum(dim=0).sqrt()),
            *_summed(near_speech * (frames.level > 1e-9).float(), frames.cepstral_peak_db),
            *_summed(
                speech * audible * (correlation > 0.3).float(), DECIBELS * torch.log(bounded / (1 - bounded))
            ),
            *_summed(voiced, *self._balance(frames), _deviations(DECIBELS * frames.level.log(), voiced)),
            *_summed(voiced * _before(voiced) * (glide < _MAX_GLIDE_SEMITONES).float(), glide),
            pauses,
            spoken
            * torch.cat([_clipped_share(samples), torch.ones(1), heard.conditions[0, :LEARNED_CONDITIONS]]),
        ]
        steps = (semitones * STEPS_PER_SEMITONE).clamp(0, PITCH_STEPS - 1).long()
        updated = [
            kept * sums + torch.cat(added),
            *(reach, run, longest_run, torch.maximum(level, loudest)),
            (kept * histogram).scatter_add(0, steps, voiced),
            kept * cycles,
        ]
        return torch.cat(updated), period * voiced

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


class CycleStatistics(Counted):
    """`cycles.onnx`: in each voiced frame, one cycle against the one before and the one after."""

    def forward(self, samples: Tensor, periods: Tensor, statistics: Tensor) -> Tensor:
        standard = standardise(samples)
        period = periods.round().clamp(16, _CYCLE_SAMPLES + 32)
        steps = self.counting[:_CYCLE_SAMPLES] - _CYCLE_SAMPLES // 2
        inside = (steps.abs() <= period[:, None] / 2).float()
        centre = frame_centres(period)
        pulse = centre + steps[(cut(standard, centre, steps).abs() * inside).argmax(dim=1)]
        cycle = cut(standard, pulse, steps) * inside
        amplitude = self._amplitude(standard, pulse, period)

        wider = self.counting[: _CYCLE_SAMPLES + 2 * _CYCLE_REACH] - (_CYCLE_SAMPLES // 2 + _CYCLE_REACH)
        lengths, amplitude_steps, usable = [], [], (periods > 0).float()
        for direction in (-1, 1):
            others = shifted(cut(standard, pulse + direction * period, wider), _CYCLE_SAMPLES, _CYCLE_REACH)
            energies = ((others * others) @ inside[:, :, None])[:, :, 0] * (cycle * cycle).sum(
                1, keepdim=True
            )
            shift, match = find_peak(
                (others @ cycle[:, :, None])[:, :, 0] / (energies + 1e-20).sqrt(), _CYCLE_REACH
            )
            other = self._amplitude(standard, pulse + direction * period + shift, period)
            lengths.append(period + direction * shift)
            amplitude_steps.append((other - amplitude).abs())
            # Praat's limits on what counts as the next cycle.
            usable = usable * ((match > 0.3) & (other < 1.6 * amplitude) & (amplitude < 1.6 * other)).float()
        jitter = (lengths[0] - lengths[1]).abs() / period
        added = torch.cat(_summed(usable, jitter, (amplitude_steps[0] + amplitude_steps[1]) / 2, amplitude))
        return statistics + functional.pad(added, (STATISTICS - len(CYCLE_SUMS), 0))

    def _amplitude(self, standard: Tensor, pulse: Tensor, period: Tensor) -> Tensor:
        """Return the root mean square under a Hann window that reaches a fifth of a period each way."""
        steps, nearest = self.counting[:_PULSE_SAMPLES] - _PULSE_SAMPLES // 2, pulse.round()
        angles = (steps + (nearest - pulse)[:, None]) * (5 * math.pi / period[:, None])
        window = 1 + angles.clamp(-math.pi, math.pi).cos()
        windowed = cut(standard, nearest, steps, centred=False) * window
        return ((windowed * windowed).sum(dim=1) / (window * window).sum(dim=1)).sqrt()


def _before(values: Tensor) -> Tensor:
    return functional.pad(values[..., :-1], (1, 0))


def _after(values: Tensor) -> Tensor:
    return functional.pad(values[1:], (0, 1))


def _summed(mask: Tensor, *values: Tensor, syllables: Tensor | None = None) -> list[Tensor]:
    """Return the count of the frames in `mask`, and the sum of each of `values` over them."""
    counts = [mask] if syllables is None else [mask, syllables]
    return [torch.stack([*counts, *(mask * value for value in values)]).sum(dim=1)]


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
