"""Single cells that would decide a result: a code for a missing value, a slip of the finger, a wrong year."""

import re

import numpy as np

from privsdk_server._results.analysis.series import Indices, Numbers, centred

_CODE = re.compile(r"-9|-?(99+|9+[78]|88+|777+)")
_STRAY_SPREADS = 12
_FEWEST_VALUES = 4
_LONG_GAP_DAYS = 150


def missing_code(values: Numbers) -> int | None:
    """Return the place of a number such as 999 that lies far outside all the others."""
    distinct = np.unique(values[np.isfinite(values)])
    whole = distinct[distinct == distinct.round()]
    codes = [value for value in whole if _CODE.fullmatch(f"{value:.0f}")]
    if len(others := np.setdiff1d(distinct, codes)) < _FEWEST_VALUES:
        return None
    low, high = others[0], others[-1]
    far = [
        code
        for code in codes
        if not low - (high - low) <= code <= high + (high - low)
        and (abs(code) > 3 * max(-low, high) or code < 0 <= low)
    ]
    found = np.isin(values, far)
    return int(found.argmax()) if found.any() else None


def stray_value(person: Indices, values: Numbers) -> int | None:
    """Return the place of the value furthest from its person's mean, if it is far beyond what is usual."""
    present = np.flatnonzero(np.isfinite(values))
    sizes = abs(centred(person[present], values[present]))
    usual = np.median(sizes[sizes > 0]) / 0.6745 if sizes.any() else np.inf
    return int(present[sizes.argmax()]) if sizes.max(initial=0) > _STRAY_SPREADS * usual else None


def stray_date(person: Indices, day: Indices) -> int | None:
    """Return the place of a first or last date that lies further from a person's others than anyone's reach.

    If many people have one, it is a planned visit.
    """
    order = np.lexsort((day, person))
    people = np.split(order, np.flatnonzero(np.diff(person[order])) + 1)
    usual_span = np.quantile([np.ptp(day[theirs]) for theirs in people], 0.75, method="lower")
    for theirs in people:
        if len(theirs) >= _FEWEST_VALUES and len(people) >= _FEWEST_VALUES:
            gaps = np.diff(day[theirs])
            before = int(gaps.argmax()) + 1
            is_lone = min(before, len(theirs) - before) <= max(1, len(theirs) // 10)
            if is_lone and gaps.max() > max(_LONG_GAP_DAYS, usual_span):
                return int(theirs[before - 1 if 2 * before < len(theirs) else before])
    return None
