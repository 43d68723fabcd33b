"""Sessions against one baseline, by the graph `compare`. A row is its measures, conditions and seconds."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from privsdk._core.measures import Measures

_ROWS_AT_ONCE = 256


class Comparisons(NamedTuple):
    changes: NDArray
    """`[sessions, measures]`, in own spreads."""
    distances: NDArray
    conditions_changed: NDArray
    bands: NDArray
    """`[3, sessions, measures]`: the usual value and the two ends of its band."""


def compare_rows(measures: Measures, kind: str, baseline: ArrayLike, rows: NDArray) -> Comparisons:
    given = {"baseline": np.asarray(baseline, np.float32)} | measures.card.task(kind).inputs
    size = _ROWS_AT_ONCE if measures.takes_many else 1
    parts = []
    for start in range(0, len(rows), size):
        change, _, *rest = measures.run("compare", session=rows[start : start + size].ravel(), **given)
        parts.append((change, *rest))
    changes, distances, changed, *band = map(np.concatenate, zip(*parts, strict=True))
    return Comparisons(
        changes.reshape(len(rows), -1), distances, changed > 0, np.reshape(band, (3, len(rows), -1))
    )
