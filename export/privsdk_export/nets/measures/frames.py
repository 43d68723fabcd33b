"""What is measured in each frame, before anything is known about where the speech is."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from privsdk_export.nets.measures.pitch import CANDIDATES, PitchTracker
from privsdk_export.nets.measures.spectrum import (
    DECIBELS,
    FRAME_SAMPLES,
    HOP_SAMPLES,
    Counted,
    Spectrum,
    before,
)

BANDS, RIPPLES = 26, 8
FEATURES = BANDS + RIPPLES + 6

# From 42 Hz, since a microphone's offset lies in the two bins below, to 5 kHz.
_FIRST_BIN, _LAST_BIN = 2, 240
# In samples at 10 kHz: the trend is fitted from 1 ms, and the peak is sought from 500 down to 59 Hz.
_FIRST_QUEFRENCY, _FIRST_PEAK, _LAST_QUEFRENCY = 10, 20, 170
# Relative to the block's loud frames. Below it lies what a codec or the 16-bit grid leaves in a gap.
_BAND_FLOOR = 1e-7


class Frames(NamedTuple):
    power: Tensor
    """`[384, frames]`."""
    log_power: Tensor
    """From 42 Hz to 5 kHz."""
    level: Tensor
    """`[frames]`, the power from 40 Hz to 4 kHz as a share of the loud frames'."""
    bands: Tensor
    """`[BANDS, frames]`, on the same scale."""
    loud: Tensor
    """The power of the block's loud frames."""
    ripple: Tensor
    """`[RIPPLES, frames]`: how far harmonics stand out in each band up to 5 kHz."""
    candidates: Tensor
    """As `PitchTracker.candidates` gives them."""
    periodicity: Tensor
    """Of the best candidate."""
    cepstral_peak_db: Tensor
    features: Tensor
    """`[FEATURES, frames]`, which the network hears. Those after the bands describe the voice's quality."""

    @property
    def voice_weight(self) -> Tensor:
        """How much each frame says about the usual pitch."""
        return self.level.sqrt().sqrt() * ((self.level > 0.003) & (self.periodicity > 0.35)).float()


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
        candidates = self.tracker.candidates(power)
        best = candidates.argmax(dim=1, keepdim=True)
        periodicity, height = candidates.gather(1, best)[:, 0], best[:, 0].float() / CANDIDATES
        below_5_khz = power[_FIRST_BIN:_LAST_BIN]
        log_power, means = below_5_khz.log(), self._band_means()
        ripple, peak = (means @ below_5_khz).log() - means @ log_power, self._cepstral_peak(log_power)

        hops = standard.reshape(-1, HOP_SAMPLES)[2:-2]
        squares = hops * hops
        # A room smears the pulses of a voice, which a spectrum does not show.
        crest = torch.log((squares.amax(dim=1) + 1e-9) / (squares.mean(dim=1) + 1e-9))
        step = (20 * (height - before(height)).abs()).clamp(max=2)
        loudness = torch.log(level / loud + _BAND_FLOOR) / 4 + 2
        others = torch.stack([2 * periodicity, 2 * height, step, peak / 8, crest, loudness]) - 1
        features = torch.cat([bands.log() / 4 + 2, ripple.clamp(max=4) - 1, others])
        return Frames(
            power, log_power, level / loud, bands, loud, ripple, candidates, periodicity, peak, features
        )

    def band(self, low_hz: float, high_hz: float) -> Tensor:
        """Return the `[1, 384]` matrix that sums a band's power."""
        hertz = self.hertz(FRAME_SAMPLES // 2)[None]
        return ((hertz >= low_hz) & (hertz < high_hz)).float()

    def _mel_triangles(self) -> Tensor:
        low, high = math.log1p(30 / 700), math.log1p(8000 / 700)
        place = (torch.log(1 + self.hertz(FRAME_SAMPLES // 2) / 700) - low) * ((BANDS + 1) / (high - low))
        return (1 - (place - self.counting[1 : BANDS + 1, None]).abs()).relu()

    def _band_means(self) -> Tensor:
        """Return `[RIPPLES, bins]`. The lowest band is 330 Hz wide, and the others are wider."""
        band = torch.log(1 + self.counting[: _LAST_BIN - _FIRST_BIN] / 100) * (RIPPLES / math.log(3.38))
        inside = (band.floor() == self.counting[:RIPPLES, None]).float()
        return inside / inside.sum(dim=1, keepdim=True)

    def _cepstral_peak(self, log_power: Tensor) -> Tensor:
        """Return how far the smoothed power cepstrum peaks above its straight trend."""
        hertz = self.hertz(_LAST_BIN)[_FIRST_BIN:]
        quefrencies = self.counting[_FIRST_QUEFRENCY:_LAST_QUEFRENCY]
        waves = torch.cos(quefrencies[:, None] * hertz * (2 * math.pi / 10_000))
        waves = waves - waves.mean(dim=1, keepdim=True)
        emphasis = waves @ torch.log(hertz[:, None] ** 2 + 50**2)
        cepstrum = waves @ log_power + emphasis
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
