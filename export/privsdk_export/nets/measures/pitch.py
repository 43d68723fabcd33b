"""Each frame's pitch, and how alike its neighbouring cycles are."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from privsdk._core import SAMPLE_RATE
from privsdk_export.nets.measures.spectrum import FRAME_SAMPLES, Counted, frame_centres

LOWEST_HZ, OCTAVES = 55.0, 3.55

_CANDIDATES = 128
_BINS = 64
# Per octave. A periodic signal also repeats after two periods, so the higher pitch must win a tie.
_OCTAVE_GAIN = 0.015
_NEIGHBOUR_WEIGHT = 0.4
# Per octave, beyond half an octave from the block's median.
_STRAY_COST = 0.3
# One period of 75 Hz, as in Praat's cross-correlation method.
_MATCH_SAMPLES = 213
REACH_SAMPLES = 4
"""How far each way a match is sought, beyond the whole period."""
_RUN = 2 * REACH_SAMPLES


class Pitch(NamedTuple):
    """Each `[frames]`. Where there is no voice, the period is arbitrary and the other two are low."""

    period_samples: Tensor
    periodicity: Tensor
    """Of the whole frame, up to 1."""
    correlation: Tensor
    """Of 13 ms with the 13 ms one period later."""


class PitchTracker(Counted):
    def forward(self, standard: Tensor, power: Tensor, weight: Tensor) -> Pitch:
        """`weight` says how much each frame counts towards the block's median."""
        octaves = self.counting[:_CANDIDATES] * (OCTAVES / _CANDIDATES)
        periods = SAMPLE_RATE / LOWEST_HZ * torch.exp(-math.log(2) * octaves)
        periodicity = self._autocorrelation(power, periods)
        best = self._choose(periodicity, octaves, weight)
        period = periods[best].round()

        start = frame_centres(period) - (period / 2).floor() - _MATCH_SAMPLES // 2
        first = cut(standard, start, self.counting[:_MATCH_SAMPLES])
        later = cut(
            standard, start + period - REACH_SAMPLES, self.counting[: _MATCH_SAMPLES + 2 * REACH_SAMPLES]
        )
        lags = self.counting[: 2 * REACH_SAMPLES + 1]
        places = self.counting[: _MATCH_SAMPLES + 2 * REACH_SAMPLES, None] - lags
        energies = (later * later) @ ((places >= 0) & (places < _MATCH_SAMPLES)).float()
        padded, wider = (functional.pad(each, (0, -_MATCH_SAMPLES % _RUN)) for each in (first, later))
        products = lagged_products(padded, wider, _MATCH_SAMPLES // _RUN + 1)
        correlations = products / (energies * (first * first).sum(dim=1, keepdim=True) + 1e-20).sqrt()
        shift, correlation = find_peak(correlations)
        return Pitch(period + shift, periodicity.gather(1, best[:, None])[:, 0], correlation)

    def _autocorrelation(self, power: Tensor, periods: Tensor) -> Tensor:
        """Return `[frames, candidates]`. Magnitudes, not powers, keep a formant from passing for pitch."""
        hertz = self.hertz(_BINS)
        taper = (hertz / 80).clamp(max=1) ** 2 * ((hertz[-1] - hertz) / 500).clamp(max=1)
        turn = periods * (2 * math.pi / FRAME_SAMPLES)
        of_window = (1 - periods / FRAME_SAMPLES) * (2 + turn.cos()) / 3 + turn.sin() / (2 * math.pi)
        waves = torch.cos(self.counting[:_BINS, None] * turn) * taper[:, None] / of_window.sqrt()
        magnitude = power[:_BINS].sqrt().T
        return (magnitude / (magnitude @ taper[:, None])) @ waves

    def _choose(self, periodicity: Tensor, octaves: Tensor, weight: Tensor) -> Tensor:
        """Return each frame's candidate. Its neighbours and the block's median break ties between octaves."""
        own = periodicity + _OCTAVE_GAIN * octaves
        near = functional.max_pool2d(own[None, None], (1, 5), 1, (0, 2))[0, 0]
        near = functional.pad(near, (0, 0, 1, 1))
        score = own + _NEIGHBOUR_WEIGHT * (near[2:] + near[:-2])
        votes = weight * (own.amax(dim=1) > 0.35) + 1e-12
        below = torch.zeros_like(octaves).scatter_add(0, score.argmax(dim=1), votes).cumsum(0)
        median = (below < below[-1] / 2).float().sum() * (OCTAVES / _CANDIDATES)
        return (score - _STRAY_COST * ((octaves - median).abs() - 0.5).relu()).argmax(dim=1)


def cut(standard: Tensor, starts: Tensor, steps: Tensor, *, centred: bool = True) -> Tensor:
    """Return `[frames, steps]` samples from each start on, by default without their own mean."""
    places = starts.long()[:, None] + steps.long()
    samples = standard.gather(0, places.reshape(-1)).reshape(places.shape)
    return samples - samples.mean(dim=1, keepdim=True) if centred else samples


def lagged_products(first: Tensor, wider: Tensor, runs: int) -> Tensor:
    """Return the dot products of `[frames, 8 runs]` with each of its nine places in `[frames, 8 runs + 8]`.

    One small product of runs holds every term, so the nine shifted copies are never made.
    """
    wider = wider.reshape(-1, runs + 1, _RUN)
    terms = first.reshape(-1, runs, _RUN).transpose(1, 2) @ torch.cat([wider[:, :-1], wider[:, 1:]], dim=2)
    lags = (torch.arange(2 * _RUN) - torch.arange(_RUN)[:, None]).reshape(-1, 1)
    return terms.reshape(-1, 2 * _RUN * _RUN) @ (lags == torch.arange(_RUN + 1)).float()


def find_peak(values: Tensor) -> tuple[Tensor, Tensor]:
    """Return the place, within the reach, and the height of a parabola through each row's best."""
    best = values[:, 1:-1].argmax(dim=1, keepdim=True)
    left, middle, right = values.gather(1, best + torch.arange(3)).T.split(1)
    slope, bend = (right - left) / 2, (2 * middle - left - right).clamp(min=1e-6)
    step = (slope / bend).clamp(-0.5, 0.5)
    return best[:, 0] + step[0] + (1 - REACH_SAMPLES), (middle + step * (slope - step * bend / 2))[0]
