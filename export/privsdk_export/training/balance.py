"""Weights under which neither age nor sex predicts the label."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from sklearn.linear_model import LogisticRegression

from privsdk._tables import Recording


def overlap_weights(recordings: Sequence[Recording], positive: np.ndarray) -> np.ndarray:
    """Weigh each speaker by the chance that someone of their age and sex has the other label.

    A speaker's recordings share that weight. Without ages and sexes, it balances only the two labels.
    """
    counts = Counter(recording.speaker for recording in recordings)
    shares = np.array([1 / counts[recording.speaker] for recording in recordings])
    if len(set(positive)) < 2:
        return shares
    ages = np.array([np.nan if one.age is None else one.age for one in recordings], float)
    known = np.isfinite(ages)
    ages = np.where(known, (ages - (ages[known].mean() if known.any() else 0)) / 15, 0)
    sexes = np.array([{"f": 1.0, "m": -1.0, None: 0.0}[one.sex] for one in recordings])
    traits = np.column_stack([ages, ages**2, sexes, sexes * ages])
    chances = LogisticRegression(C=10).fit(traits, positive, shares).predict_proba(traits)[:, 1]
    return shares * np.where(positive, 1 - chances, chances)
