"""What all front ends share: level-free power spectra, and bands to sum them in."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk._core import SAMPLE_RATE, WINDOW_SAMPLES

# Relative to the window's mean power per bin. It hides what a codec or the 16-bit grid leaves in a gap.
POWER_FLOOR = 1e-4
# Whole vector registers on every processor.
_ROW_SAMPLES = 32


def cosines(rows: Tensor, columns: Tensor, period: int, phase: float = 0) -> Tensor:
    """Return cos(2π row column / period - phase) for whole numbers, without large angles."""
    return torch.cos(_angles(rows[:, None] * columns, period) - phase)


def _angles(steps: Tensor, period: int) -> Tensor:
    return torch.fmod(steps, period) * (2 * math.pi / period)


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
        count = 2 * WINDOW_SAMPLES // size
        zeros, ones = times[:1].expand(WINDOW_SAMPLES), times[1:2].expand(WINDOW_SAMPLES)
        # Some runtimes take the variance as a difference of two means, which an offset would swamp.
        centred = samples - samples.mean(dim=1, keepdim=True)
        standard = functional.layer_norm(centred, (WINDOW_SAMPLES,), ones, zeros, eps=1e-14)
        halves = standard.reshape(-1, count, size // 2)
        hann = (1 - torch.cos(times * (2 * math.pi / size))) / math.sqrt(1.5 * size)
        frames = torch.cat([halves[:, :-1], halves[:, 1:]], dim=2) * hann
        return self._squared_transform(frames, count - 1) + POWER_FLOOR

    def _squared_transform(self, frames: Tensor, count: int) -> Tensor:
        """Return the squared Fourier transform of `[batch, count, frame_samples]`, below half the rate.

        A frame is laid out as a table, and transformed down its columns and then along its rows. That takes
        a sixth of the operations of one matrix, and the weights stay in a processor's cache.
        """
        size, counting = self.frame_samples, self.counting
        width = math.gcd(size, _ROW_SAMPLES)
        height, kept = size // width, width // 2
        rows, columns = counting[:height], counting[:width]
        # Phases of the real and the imaginary part.
        parts = counting[:2, None] * (math.pi / 2)
        down = torch.cos(_angles(rows[:, None, None] * rows, height) - parts).reshape(2 * height, height)
        # Row r gives the bins r, r + height, r + 2 height ... Axes: row, part in, column, part out, bin.
        bins = rows[:, None, None, None, None] + height * counting[:kept]
        along = torch.cos(_angles(bins * columns[:, None, None], size) + parts[:, :, None, None] - parts)

        table = (down @ frames.reshape(-1, count, height, width)).reshape(-1, count, height, 2 * width)
        spectra = table.transpose(1, 2) @ along.reshape(height, 2 * width, width)
        real, imaginary = (spectra * spectra).split(kept, dim=3)
        return (real + imaginary).permute(0, 2, 3, 1).reshape(-1, count, size // 2)

    def mel_bands(self, bands: int, low_hz: float, high_hz: float) -> Tensor:
        """Return `[bins, bands]` triangles, evenly spaced in mel, that each sum to one."""
        low, high = math.log1p(low_hz / 700), math.log1p(high_hz / 700)
        place = (torch.log(1 + self.bins * (SAMPLE_RATE / self.frame_samples / 700)) - low) / (high - low)
        triangles = (1 - (place[:, None] * (bands + 1) - self.counting[1 : bands + 1]).abs()).relu()
        return triangles / triangles.sum(dim=0)
