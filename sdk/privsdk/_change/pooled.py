"""An extractor's vectors as one session: their mean, and how sure it is."""

import numpy as np
from numpy.typing import NDArray

from privsdk._core.features import Features
from privsdk._core.measures import load_measures
from privsdk._core.windows import DIMENSIONS

MIN_WINDOWS = 3
ROW_LENGTH = 2 * DIMENSIONS + 2

# Days differ about 1.6 times as much as recordings within a day.
_DAY_VARIANCE_RATIO = 1.6**2
_MAX_WINDOWS = 256
_MAX_DIRECTIONS = 64


def pool(features: Features) -> list[float]:
    """Return each value's mean, its variance, the count of windows, and how many directions they span."""
    vectors = features.vectors.astype(np.float64)
    mean, deviation = vectors.mean(axis=0), vectors.std(axis=0, ddof=1)
    some = ((vectors - mean) / np.where(deviation > 0, deviation, 1))[:: len(vectors) // _MAX_WINDOWS + 1]
    products = np.einsum("av,bv->ab", some, some)
    directions = np.trace(products) ** 2 / np.square(products).sum() if products.any() else 1
    return [*mean.tolist(), *np.square(deviation).tolist(), len(vectors), float(directions)]


def compare_pooled(rows: NDArray[np.float64]) -> tuple[NDArray[np.float32], float]:
    """Return the last row's change from the others, NaN where a value never varies, and its distance."""
    means, variances, windows, directions = np.split(
        rows, [DIMENSIONS, 2 * DIMENSIONS, ROW_LENGTH - 1], axis=1
    )
    usual = variances[:-1].mean(axis=0)
    usual = np.where(usual > 1e-12 * usual.max(), usual, np.nan)
    run = load_measures().run
    change, _, _, surprise = run("scale", rows=means, variances=_DAY_VARIANCE_RATIO * usual / windows)
    # The values move together, so they are worth only as many columns as they span directions.
    columns = int(np.clip(round(directions[:-1].mean()), 1, _MAX_DIRECTIONS))
    present = surprise[np.isfinite(surprise)]
    size = np.sqrt(np.square(present).mean()) if len(present) else 0
    (distance,) = run("distance", surprise=np.full(columns, size), correlation=np.eye(columns))
    return change, float(distance[0])
