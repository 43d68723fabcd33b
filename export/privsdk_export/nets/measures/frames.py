"""What is measured in each frame, before anything is known about where the speech is."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from privsdk_export.nets.measures.pitch import Pitch, PitchTracker
from privsdk_export.nets.measures.spectrum import DECIBELS, FRAME_SAMPLES, HOP_SAMPLES, Counted, Spectrum

BANDS = 26
FEATURES = BANDS + 4

_CEPSTRUM_BINS = 240
# In samples at 10 kHz: the trend is fitted from 1 ms, and the peak is sought from 500 down to 59 Hz.
_FIRST_QUEFRENCY, _FIRST_PEAK, _LAST_QUEFRENCY = 10, 20, 170
# Relative to the block's loud frames. Below it lies what a codec or the 16-bit grid leaves in a gap.
_BAND_FLOOR = 1e-7


class Frames(NamedTuple):
    power: Tensor
    """`[384, frames]`."""
    level: Tensor
    """`[frames]`, the power from 40 Hz to 4 kHz as a share of the loud frames'."""
    bands: Tensor
    """`[BANDS, frames]`, on the same scale."""
    pitch: Pitch
    cepstral_peak_db: Tensor
    features: Tensor
    """`[FEATURES, frames]`, which the network hears."""


class FrameAnalysis(Counted):
    def __init__(self) -> None:
        super().__init__()
        self.spectrum, self.tracker = Spectrum(), PitchTracker()

    def forward(self, standard: Tensor) -> Frames:
        power = self.spectrum(standard)
        level = (self.band(40, 4000) @ power)[0]
        weight = level.sqrt()
        loud = torch.exp((weight * level.log()).sum() / weight.sum())
        bands = self._mel_triangles() @ power / loud + _BAND_FLOOR
        pitch = self.tracker(standard, power, weight.sqrt() * (level > 0.01 * loud))
        peak = self._cepstral_peak(power)

        hops = standard.reshape(-1, HOP_SAMPLES)[2:-2]
        squares = hops * hops
        # A room smears the pulses of a voice, which a spectrum does not show.
        crest = torch.log((squares.amax(dim=1) + 1e-9) / (squares.mean(dim=1) + 1e-9))
        others = torch.stack([2 * pitch.periodicity, 2 * pitch.correlation, peak / 8, crest]) - 1
        features = torch.cat([bands.log() / 4 + 2, others])
        return Frames(power, level / loud, bands, pitch, peak, features)

    def band(self, low_hz: float, high_hz: float) -> Tensor:
        """Return the `[1, 384]` matrix that sums a band's power."""
        hertz = self.hertz(FRAME_SAMPLES // 2)[None]
        return ((hertz >= low_hz) & (hertz < high_hz)).float()

    def _mel_triangles(self) -> Tensor:
        low, high = math.log1p(30 / 700), math.log1p(8000 / 700)
        place = (torch.log(1 + self.hertz(FRAME_SAMPLES // 2) / 700) - low) * ((BANDS + 1) / (high - low))
        return (1 - (place - self.counting[1 : BANDS + 1, None]).abs()).relu()

    def _cepstral_peak(self, power: Tensor) -> Tensor:
        """Return how far the smoothed power cepstrum of 0 to 5 kHz peaks above its straight trend."""
        hertz = self.hertz(_CEPSTRUM_BINS)
        quefrencies = self.counting[_FIRST_QUEFRENCY:_LAST_QUEFRENCY]
        waves = torch.cos(quefrencies[:, None] * hertz * (2 * math.pi / 10_000))
        waves = waves - waves.mean(dim=1, keepdim=True)
        emphasis = waves @ torch.log(hertz[:, None] ** 2 + 50**2)
        cepstrum = waves @ power[:_CEPSTRUM_BINS].log() + emphasis
        squares = functional.pad(cepstrum * cepstrum, (1, 1))
        over_time = squares[:, :-2] + squares[:, 1:-1] + squares[:, 2:]
        # Every second quefrency is enough once five are averaged.
        kept = quefrencies[::2]
        near = ((kept[:, None] - quefrencies).abs() < 2.5).float()
        smooth = torch.log((near / near.sum(dim=1, keepdim=True)) @ over_time + 1e-6)
        centred = kept - kept.mean()
        trend = 1 / len(kept) + centred[:, None] * centred / (centred * centred).sum()
        above = ((kept[:, None] == kept).float() - trend)[(_FIRST_PEAK - _FIRST_QUEFRENCY) // 2 :]
        return DECIBELS * (above @ smooth).amax(dim=0)
