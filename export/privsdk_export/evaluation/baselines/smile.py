"""openSMILE's functionals, one vector for each recording, and its descriptors of each frame."""

import warnings
from functools import cache
from typing import Any

import numpy as np
from scipy.ndimage import correlate1d

from privsdk._core import SAMPLE_RATE

FEATURE_SETS = {"eGeMAPS": "eGeMAPSv02", "ComParE": "ComParE_2016"}


def installed_version() -> str:
    import opensmile

    return str(opensmile.__version__)


def functionals(samples: np.ndarray, name: str) -> np.ndarray:
    """Return [1, value] for 16 kHz samples, or [0, value] if they are too short."""
    if not len(samples):
        return np.zeros((0, _smile(name, "Functionals").num_features), np.float32)
    values = _analyse(samples, name, "Functionals").reshape(1, -1)
    return values[np.isfinite(values).all(axis=1)]


def descriptors(samples: np.ndarray) -> np.ndarray:
    """Return ComParE 2016's 65 low-level descriptors and their 65 deltas, [frame, 130], every 10 ms."""
    values = np.nan_to_num(_analyse(samples, "ComParE", "LowLevelDescriptors").reshape(65, -1).T)
    # openSMILE's own regression over five frames. Asking it for the deltas would analyse the audio again.
    return np.hstack([values, correlate1d(values, np.arange(-2, 3) / 10, axis=0, mode="nearest")])


def _analyse(samples: np.ndarray, name: str, level: str) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):
        # openSMILE converts to 16 bits, where a sample at full scale would wrap around.
        return np.asarray(_smile(name, level)(np.clip(samples, -1, 1 - 2**-15), SAMPLE_RATE), np.float32)


@cache
def _smile(name: str, level: str) -> Any:
    import opensmile

    return opensmile.Smile(opensmile.FeatureSet[FEATURE_SETS[name]], opensmile.FeatureLevel[level])
