"""The qualities of each frame from whose means `hoarseness` is read. A whisper has them too."""

from itertools import pairwise

import torch
from torch import Tensor

from privsdk_export.nets.measures.frames import RIPPLES, Frames
from privsdk_export.nets.measures.pitch import Pitch
from privsdk_export.nets.measures.spectrum import DECIBELS, Counted, before

# In rows of `Frames.log_power`, up to 3.6 kHz, which a telephone also carries.
_BAND_EDGES = (0, 27, 56, 104, 172)
_BINS_PER_KNOT = 14

QUALITIES = RIPPLES + 3 * (len(_BAND_EDGES) - 1) + 12


class Qualities(Counted):
    def forward(self, frames: Frames, pitch: Pitch, semitones: Tensor, voiced: Tensor) -> Tensor:
        """Return `[QUALITIES, frames]`."""
        moving = torch.stack([semitones, pitch.periodicity, frames.level.log()])
        steps = (moving - before(moving)).abs()
        peak, periodicity = frames.cepstral_peak_db, pitch.periodicity
        single = [peak, peak * peak / 20, periodicity, periodicity * periodicity, pitch.correlation, voiced]
        single += [harmonics_to_noise_db(pitch), semitones, torch.log(steps[0] + 0.17)]
        steps = steps.minimum(torch.tensor([[2], [0.3], [0.7]]))
        return torch.cat([frames.ripple.clamp(max=4), *self._harmonics(frames), steps, torch.stack(single)])

    def _harmonics(self, frames: Frames) -> list[Tensor]:
        """Return in each band how deep the ripple is, and how like that of the two frames before."""
        bins, log_power = self.counting[: _BAND_EDGES[-1]], frames.log_power[: _BAND_EDGES[-1]]
        knots = (1 - (bins[:, None] / _BINS_PER_KNOT - self.counting[:_BINS_PER_KNOT]).abs()).relu()
        ripple = log_power - knots @ ((knots / knots.sum(dim=0)).T @ log_power)
        bands = torch.stack(
            [((bins >= low) & (bins < high)) / (high - low) for low, high in pairwise(_BAND_EDGES)]
        )
        earlier = before(ripple)
        return [bands @ each for each in (ripple.abs(), ripple * earlier, ripple * before(earlier))]


def harmonics_to_noise_db(pitch: Pitch) -> Tensor:
    correlation = pitch.correlation.clamp(0.01, 0.9999)
    return DECIBELS * torch.log(correlation / (1 - correlation))
