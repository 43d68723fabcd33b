"""Log-mel spectra, and the way back from them to sound."""

import numpy as np
import torch
from torchaudio.functional import melscale_fbanks
from torchaudio.transforms import GriffinLim, Spectrogram

from privsdk._core import SAMPLE_RATE
from privsdk_export.evaluation.attackers.networks import seeded

BANDS = 40
FRAME_SAMPLES = 160
_FFT_SAMPLES = 512
_FLOOR = 1e-3
_FILTERS = melscale_fbanks(_FFT_SAMPLES // 2 + 1, 0, SAMPLE_RATE / 2, BANDS, SAMPLE_RATE).T
_TO_MAGNITUDES = Spectrogram(_FFT_SAMPLES, hop_length=FRAME_SAMPLES, power=1, pad_mode="constant")
_TO_SAMPLES = GriffinLim(_FFT_SAMPLES, n_iter=24, hop_length=FRAME_SAMPLES, power=1, momentum=0.9)


def log_mel(samples: np.ndarray, starts: np.ndarray, frames: int) -> np.ndarray:
    """Return `frames` spectra, 10 ms apart, from each of `starts` (in seconds): [start, frame, band]."""
    spectra = torch.log(_FILTERS @ _TO_MAGNITUDES(torch.tensor(samples)) + _FLOOR).T.numpy()
    first = np.rint(starts * SAMPLE_RATE / FRAME_SAMPLES).astype(int)
    return spectra[np.minimum(first[:, None] + np.arange(frames), len(spectra) - 1)]


def griffin_lim(spectra: np.ndarray) -> np.ndarray:
    """Return samples whose log-mel spectra are close to these, [frame, band]."""
    # Frames are centred, so the last one's samples need one more.
    padded = torch.tensor(np.vstack([spectra, spectra[-1:]]))
    with seeded():
        return _TO_SAMPLES((torch.linalg.pinv(_FILTERS) @ (padded.T.exp() - _FLOOR)).clamp(min=0)).numpy()
