"""Local differential privacy for one pooled vector: clip, round to integers, add discrete Laplace noise."""

import math
from collections.abc import Callable
from functools import lru_cache
from importlib import import_module

import numpy as np
from numpy.typing import NDArray

from privsdk._core.errors import PrivsdkError

GRID = 1024
"""The clipping radius, in the integer units to which noise is added."""
SENSITIVITY = 2 * GRID
"""The diameter of the L1 ball: any period's audio may be replaced by any other, or by silence."""
_INT32 = np.iinfo(np.int32)


def clip_to_grid(pooled: NDArray, clip: float) -> NDArray[np.int64]:
    """Return `pooled` in units of `clip / GRID`, shrunk until its L1 norm is at most `GRID`."""
    units = np.rint(np.asarray(pooled, np.float64) * (GRID / clip)).astype(np.int64)
    # In integers, so that no rounding can leave the result outside the ball.
    return np.sign(units) * (np.abs(units) * GRID // max(GRID, np.abs(units).sum()))


def require_opendp() -> None:
    try:
        import_module("opendp")
    except ImportError as error:
        raise PrivsdkError('noise needs opendp; in the checkout, run: pip install ".[mic]"') from error


def add_noise(units: NDArray[np.int64], epsilon: float) -> NDArray[np.int32]:
    """Return `units` with noise that makes any two arrays within `SENSITIVITY` in L1 ε-indistinguishable."""
    laplace = _laplace(math.nextafter(SENSITIVITY / epsilon, math.inf))
    noisy = np.array(laplace(units.ravel().tolist())).reshape(units.shape)
    return noisy.clip(_INT32.min, _INT32.max).astype(np.int32)


@lru_cache(maxsize=1)
def _laplace(scale: float) -> Callable[[list[int]], list[int]]:
    require_opendp()
    from opendp.domains import atom_domain, vector_domain
    from opendp.measurements import make_laplace
    from opendp.metrics import l1_distance
    from opendp.mod import enable_features

    enable_features("contrib")
    return make_laplace(vector_domain(atom_domain(T="i64")), l1_distance(T="i64"), scale)


def noise_deviation(epsilon: float, clip: float) -> float:
    """Return the standard deviation that noise adds to each coefficient of one record."""
    ratio = math.exp(-epsilon / SENSITIVITY)
    return math.sqrt(2 * ratio) / (1 - ratio) * clip / GRID
