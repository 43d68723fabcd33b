"""Each frame's pitch, and how alike its neighbouring cycles are."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from privsdk._core import SAMPLE_RATE
from privsdk_export.nets.measures.spectrum import FRAME_SAMPLES, Counted, frame_centres

LOWEST_HZ, OCTAVES = 55.0, 4.25

CANDIDATES = 144
_BINS = 64
# A formant rings like a high pitch, but dies away. So a short period must repeat for this long.
_RING_SAMPLES, _MOST_REPEATS = 85, 7
# Per octave. A periodic signal also repeats after two periods, so the higher pitch must win a tie.
_OCTAVE_GAIN = 0.015
_NEIGHBOUR_WEIGHT = 0.4
# Per octave, beyond half an octave from the block's median.
_STRAY_COST = 0.3
# One period of 75 Hz, as in Praat's cross-correlation method.
_MATCH_SAMPLES = 213
_REACH_SAMPLES = 4
"""How far each way a match is sought, beyond the whole period."""
_RUN = 2 * _REACH_SAMPLES


class Pitch(NamedTuple):
    """Each `[frames]`. Where there is no voice, the period is arbitrary and the other two are low."""

    period_samples: Tensor
    periodicity: Tensor
    """Of the whole frame, up to 1."""
    correlation: Tensor
    """Of 13 ms with the 13 ms one period later."""


class PitchTracker(Counted):
    def forward(self, standard: Tensor, candidates: Tensor, weight: Tensor) -> Pitch:
        """`weight` says how much each frame counts towards the block's median."""
        best = self._choose(candidates, weight)
        period = self._periods()[best].round()

        start = frame_centres(period) - (period / 2).floor() - _MATCH_SAMPLES // 2
        first = cut(standard, start, self.counting[:_MATCH_SAMPLES])
        later = cut(
            standard, start + period - _REACH_SAMPLES, self.counting[: _MATCH_SAMPLES + 2 * _REACH_SAMPLES]
        )
        lags = self.counting[: 2 * _REACH_SAMPLES + 1]
        places = self.counting[: _MATCH_SAMPLES + 2 * _REACH_SAMPLES, None] - lags
        energies = (later * later) @ ((places >= 0) & (places < _MATCH_SAMPLES)).float()
        padded, wider = (functional.pad(each, (0, -_MATCH_SAMPLES % _RUN)) for each in (first, later))
        products = lagged_products(padded, wider, _MATCH_SAMPLES // _RUN + 1)
        correlations = products / (energies * (first * first).sum(dim=1, keepdim=True) + 1e-20).sqrt()
        lag, correlation = find_peak(correlations)
        periodicity = candidates.gather(1, best[:, None])[:, 0] - self._gain()[best]
        return Pitch(period + lag - _REACH_SAMPLES, periodicity, correlation)

    def candidates(self, power: Tensor) -> Tensor:
        """Return how periodic each frame is at each pitch, `[frames, candidates]`, with the higher favoured.

        Magnitudes, not powers, keep a formant from passing for pitch.
        """
        hertz, repeats = self.hertz(_BINS), self.counting[1 : _MOST_REPEATS + 1, None]
        taper = (hertz / 80).clamp(max=1) ** 2 * ((hertz[-1] - hertz) / 500).clamp(max=1)
        lags = (repeats * self._periods()).clamp(max=FRAME_SAMPLES / 2)
        turn = lags * (2 * math.pi / FRAME_SAMPLES)
        of_window = (1 - lags / FRAME_SAMPLES) * (2 + turn.cos()) / 3 + turn.sin() / (2 * math.pi)
        weights = (1 + (_RING_SAMPLES - lags) / lags[:1]).clamp(0, 1) + (repeats == 1).float() * 1e-3
        waves = torch.cos(self.counting[:_BINS, None, None] * turn) / of_window.sqrt()
        waves = (waves * weights / weights.sum(dim=0)).sum(dim=1) + self._gain()
        magnitude = power[:_BINS].sqrt().T
        return (magnitude / (magnitude @ taper[:, None])) @ (waves * taper[:, None])

    def _octaves(self) -> Tensor:
        return self.counting[:CANDIDATES] * (OCTAVES / CANDIDATES)

    def _periods(self) -> Tensor:
        return SAMPLE_RATE / LOWEST_HZ * torch.exp(-math.log(2) * self._octaves())

    def _gain(self) -> Tensor:
        return _OCTAVE_GAIN * self._octaves()

    def _choose(self, candidates: Tensor, weight: Tensor) -> Tensor:
        """Return each frame's candidate. Its neighbours and the block's median break ties between octaves."""
        octaves = self._octaves()
        near = functional.max_pool2d(candidates[None, None], (1, 5), 1, (0, 2))[0, 0]
        near = functional.pad(near, (0, 0, 1, 1))
        score = candidates + _NEIGHBOUR_WEIGHT * (near[2:] + near[:-2])
        below = torch.zeros_like(octaves).scatter_add(0, score.argmax(dim=1), weight + 1e-12).cumsum(0)
        median = (below < below[-1] / 2).float().sum() * (OCTAVES / CANDIDATES)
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


def find_peak(values: Tensor, cost: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Return the column and the height of a parabola through each row's best, once `cost` is taken off."""
    best = (values if cost is None else values - cost)[:, 1:-1].argmax(dim=1, keepdim=True)
    step, height = parabola(*values.gather(1, best + torch.arange(3)).T.split(1))
    return best[:, 0] + step[0] + 1, height[0]


def parabola(left: Tensor, middle: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """Return how far from the middle the top lies, and its height."""
    slope, bend = (right - left) / 2, (2 * middle - left - right).clamp(min=1e-6)
    step = (slope / bend).clamp(-0.5, 0.5)
    return step, middle + step * (slope - step * bend / 2)
