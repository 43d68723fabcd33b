"""Log-mel spectra, and the way back from them to sound."""

from functools import cache

import numpy as np
import torch

from privsdk._core import SAMPLE_RATE

BANDS = 40
FRAME_SAMPLES = 160
_FFT_SAMPLES = 512
_FLOOR = 1e-3
_ITERATIONS = 24
_MOMENTUM = 0.9


def log_mel(samples: np.ndarray, starts: np.ndarray, frames: int) -> np.ndarray:
    """Return `frames` spectra, 10 ms apart, from each of `starts` (in seconds): [start, frame, band]."""
    spectra = torch.log(_filters() @ _transform(torch.tensor(samples)).abs() + _FLOOR).T.numpy()
    first = np.rint(starts * SAMPLE_RATE / FRAME_SAMPLES).astype(int)
    return spectra[np.minimum(first[:, None] + np.arange(frames), len(spectra) - 1)]


def griffin_lim(spectra: np.ndarray) -> np.ndarray:
    """Return samples whose log-mel spectra are close to these, [frame, band]."""
    magnitudes = (torch.linalg.pinv(_filters()) @ (torch.tensor(spectra).T.exp() - _FLOOR)).clamp(min=0)
    phases = torch.tensor(
        np.random.default_rng(0).uniform(0, 2 * np.pi, magnitudes.shape), dtype=torch.float32
    )
    guess = previous = torch.polar(magnitudes, phases)
    length = len(spectra) * FRAME_SAMPLES
    for _ in range(_ITERATIONS):
        samples = torch.istft(guess, _FFT_SAMPLES, FRAME_SAMPLES, window=_window(), length=length)
        current = _transform(samples)[:, : len(spectra)]
        guess, previous = magnitudes * torch.sgn(current + _MOMENTUM * (current - previous)), current
    return samples.numpy()


def _transform(samples: torch.Tensor) -> torch.Tensor:
    return torch.stft(
        samples, _FFT_SAMPLES, FRAME_SAMPLES, window=_window(), pad_mode="constant", return_complex=True
    )


@cache
def _window() -> torch.Tensor:
    return torch.hann_window(_FFT_SAMPLES)


@cache
def _filters() -> torch.Tensor:
    mels = np.log1p(np.fft.rfftfreq(_FFT_SAMPLES, 1 / SAMPLE_RATE) / 700)
    centres, width = np.linspace(0, mels[-1], BANDS + 2, retstep=True)
    return torch.tensor(np.maximum(1 - np.abs(mels - centres[1:-1, None]) / width, 0), dtype=torch.float32)
