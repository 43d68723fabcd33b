"""What all front ends share: level-free power spectra, and bands to sum them in."""

import math

import torch
from torch import Tensor, nn

from privsdk._windows import SAMPLE_RATE, WINDOW_SAMPLES

# Relative to the window's mean power per bin. It hides what a codec or the 16-bit grid leaves in a gap.
_POWER_FLOOR = 1e-4


def cosines(rows: Tensor, columns: Tensor, period: int, phase: float = 0) -> Tensor:
    """Return cos(2π row column / period - phase) for whole numbers, without large angles."""
    return torch.cos(torch.fmod(rows[:, None] * columns, period) * (2 * math.pi / period) - phase)


class FrontEnd(nn.Module):
    """Fixed features of a window: `[batch, 3200]` samples to `[batch, channels, 1, frames]`.

    Its matrices are computed from `counting`, so that the exported file holds their formulas and not
    their values. ONNX Runtime works them out once, when it loads the model.
    """

    channels: int
    frames: int
    frame_samples: int
    counting: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("counting", torch.arange(self.frame_samples, dtype=torch.float32))

    @property
    def bins(self) -> Tensor:
        return self.counting[: self.frame_samples // 2]

    def forward(self, samples: Tensor) -> Tensor:
        return self.describe(self._power_spectra(samples)).transpose(1, 2).unsqueeze(2)

    def describe(self, power: Tensor) -> Tensor:
        """The `[batch, spectra, bins]` of half-overlapping frames to `[batch, frames, channels]`."""
        raise NotImplementedError

    def _power_spectra(self, samples: Tensor) -> Tensor:
        """Return spectra that do not depend on the window's level."""
        size, times = self.frame_samples, self.counting
        centred = samples - samples.mean(dim=1, keepdim=True)
        level = (centred * centred).mean(dim=1, keepdim=True) + 1e-14
        halves = (centred * level.rsqrt()).reshape(-1, 2 * WINDOW_SAMPLES // size, size // 2)
        frames = torch.cat([halves[:, :-1], halves[:, 1:]], dim=2)
        hann = (1 - cosines(times, times[1:2], size)) / math.sqrt(1.5 * size)
        real = frames @ (hann * cosines(times, self.bins, size))
        imaginary = frames @ (hann * cosines(times, self.bins, size, math.pi / 2))
        return real * real + imaginary * imaginary + _POWER_FLOOR

    def mel_bands(self, bands: int, low_hz: float, high_hz: float) -> Tensor:
        """Return `[bins, bands]` triangles, evenly spaced in mel, that each sum to one."""
        low, high = math.log1p(low_hz / 700), math.log1p(high_hz / 700)
        place = (torch.log(1 + self.bins * (SAMPLE_RATE / self.frame_samples / 700)) - low) / (high - low)
        triangles = (1 - (place[:, None] * (bands + 1) - self.counting[1 : bands + 1]).abs()).relu()
        return triangles / triangles.sum(dim=0)
