"""Student's t, as the runtime and the server do not need SciPy for anything else."""

import math
from functools import lru_cache

import numpy as np


@lru_cache(maxsize=1024)
def student_t(freedom: float, coverage: float = 0.95) -> float:
    """Return the t that a share `coverage` lies within, either way. `freedom` is 1 or more, whole or not."""
    # With t = sqrt(freedom) tan(angle), the angle's density is cos(angle) ** (freedom - 1).
    angles = np.linspace(0, min(math.pi / 2, 12 / math.sqrt(freedom)), 20_001)
    density = np.cos(angles) ** (freedom - 1)
    within = density.cumsum() - (density + density[0]) / 2
    return math.sqrt(freedom) * math.tan(np.interp(coverage * within[-1], within, angles))
