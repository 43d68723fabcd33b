"""How much one person's measures usually vary: within a sitting, and between real days."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch

from privsdk._tables import read_table
from privsdk_export.nets.measures.comparison import Compare, Usual, from_even_scale, to_even_scale
from privsdk_export.nets.measures.summary import CONDITIONS
from privsdk_export.nets.measures.tasks import KINDS, MEASURES, NAMES, task_input
from privsdk_export.settings.measures import Calibration

Person = np.ndarray
"""One person's sessions, as the rows of a baseline."""

_COUNT = len(MEASURES)
_BASELINE_SESSIONS = 7
_TRIALS = 60


def fit_usual(
    sittings: Sequence[Person],
    visits: Sequence[Person],
    vowels: Sequence[Person],
    days: Sequence[Person],
    settings: Calibration,
) -> Usual:
    """`sittings` and `visits` are talk, on one day and on several. `vowels` are halves; `days` whole ones."""
    # Two visits also differ as two sentences of one sitting do.
    day_variance = np.nan_to_num(_variance(_differences(visits))) * (1 - settings.day_ratio**-2)
    second_variance = _variance(_differences(sittings, per_second=True))
    from_halves = _variance(_differences(vowels)) * settings.day_ratio**2
    vowel_variance = np.fmax(np.fmax(from_halves, day_variance), _variance(_differences(days)))
    for name, spread in settings.assumed_spreads.items():
        place = NAMES.index(name)
        day_variance[place] = vowel_variance[place] = spread**2
        second_variance[place] = 0

    steps = [settings.condition_steps[name] for name in CONDITIONS]
    of_talk, of_vowels = (_correlation(_differences(each), settings.shrinkage) for each in (sittings, vowels))
    # Nothing here shows how the measures of fast syllables move together.
    rows = [
        (day_variance, second_variance, of_talk, steps, [1])
        if kind["is_talk"]
        else (
            vowel_variance,
            0 * second_variance,
            of_vowels if name == "vowel" else np.eye(_COUNT),
            steps,
            [1],
        )
        for name, kind in KINDS.items()
    ]
    parts = (np.nan_to_num(part, nan=1) for part in zip(*rows, strict=True))
    usual = Usual(*(torch.tensor(part, dtype=torch.float32) for part in parts))
    limit = _limit(Compare(usual), sittings, _differences(visits) * np.sqrt(1 - settings.day_ratio**-2))
    return usual._replace(limit=torch.full((len(KINDS), 1), limit))


def read_days(path: Path, settings: Calibration) -> list[Person]:
    """Return the first recording of each day, from a table of vowels' measures."""
    people: dict[str, dict[int, np.ndarray]] = defaultdict(dict)
    for _, cells in read_table(path, [settings.speaker_column, settings.day_column]):
        row = np.full(_COUNT + len(CONDITIONS) + 1, np.nan)
        for name, (column, factor) in settings.columns.items():
            row[NAMES.index(name)] = factor * float(cells[column])
        people[cells[settings.speaker_column]].setdefault(int(float(cells[settings.day_column])), row)
    return [np.array([days[day] for day in sorted(days)]) for days in people.values()]


def _differences(people: Iterable[Person], *, per_second: bool = False) -> np.ndarray:
    """Return the steps between a person's successive sessions, scaled to one session's deviation."""
    steps = []
    for rows in people:
        values = to_even_scale(torch.tensor(rows[:, :_COUNT])).numpy()
        shares = 1 / rows[1:, -1:] + 1 / rows[:-1, -1:] if per_second else 2
        steps.append(np.diff(values, axis=0) / np.sqrt(shares))
    return np.concatenate(steps)


def _variance(deviations: np.ndarray) -> np.ndarray:
    """Return each column's, from its 80th percentile, since the tails are the people who did change."""
    known = [abs(column[np.isfinite(column)]) for column in deviations.T]
    return np.array(
        [(np.quantile(column, 0.8) / 1.2816) ** 2 if len(column) > 4 else np.nan for column in known]
    )


def _correlation(deviations: np.ndarray, shrinkage: float) -> np.ndarray:
    scaled = np.nan_to_num(deviations / np.sqrt(_variance(deviations) + 1e-12)).clip(-3, 3)
    products = scaled.T @ scaled
    sizes = np.sqrt(products.diagonal() + 1e-9)
    correlation = (1 - shrinkage) * products / np.outer(sizes, sizes)
    np.fill_diagonal(correlation, 1)
    return correlation


def _limit(compare: Compare, sittings: Sequence[Person], days: np.ndarray) -> float:
    """Return the distance that one session in twenty passes, when each is moved as by a real day."""
    random, distances = np.random.default_rng(0), []
    for rows in (rows for rows in sittings if len(rows) > _BASELINE_SESSIONS):
        for _ in range(_TRIALS):
            chosen = torch.tensor(random.permutation(rows)[: _BASELINE_SESSIONS + 1], dtype=torch.float32)
            moves = np.nan_to_num(random.choice(days, len(chosen))) * random.choice([-1, 1], (len(chosen), 1))
            chosen[:, :_COUNT] = from_even_scale(to_even_scale(chosen[:, :_COUNT]) + torch.tensor(moves))
            distances.append(
                float(compare(chosen[:-1], chosen[-1], torch.tensor(task_input("speech"))).distance)
            )
    return float(np.quantile(distances, 0.95))
