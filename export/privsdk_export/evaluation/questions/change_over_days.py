"""Link a person's changes over real months, and on the same days, in a table of measures without audio."""

import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from privsdk._core import PrivsdkError
from privsdk._protocol import MAX_ENDPOINTS
from privsdk._tables import read_table, write_table
from privsdk_export.evaluation.attackers.linkage import Linker
from privsdk_export.evaluation.attackers.pooling import Views
from privsdk_export.evaluation.attackers.rounds import People
from privsdk_export.evaluation.attackers.whitening import standardise, whiten
from privsdk_export.evaluation.dataset import NotMeasured
from privsdk_export.evaluation.features import FEWEST_SPEAKERS, Features
from privsdk_export.evaluation.plan import Days
from privsdk_export.evaluation.questions.change import BASELINE, describe, linked
from privsdk_export.evaluation.questions.findings import Findings
from privsdk_export.evaluation.sources import MeasuresSource
from privsdk_export.evaluation.verification import Trials

_FEWEST_DAYS = 2 * (BASELINE + 2)


def over_real_days(features: Features) -> Findings:
    plan = features.data.plan
    if not plan.days or not isinstance(features.source, MeasuresSource):
        raise NotMeasured("It is asked of `measures`, and needs the plan's table of days.")
    people = [
        days for days in _read_days(plan.data / plan.days.table, plan.days) if len(days) >= _FEWEST_DAYS
    ]
    if len(people) < 2 * FEWEST_SPEAKERS:
        raise NotMeasured(f"It needs {2 * FEWEST_SPEAKERS} people with {_FEWEST_DAYS} days each.")

    means = [np.array([rows.mean(axis=0) for rows in days]) for days in people]
    halves = [half for days in means for half in np.array_split(days, 2)]
    speakers, moved = np.arange(len(halves)) // 2, _changes(halves)
    named = [
        plan.days.measures.index(name) for name in plan.days.endpoints or plan.days.measures[:MAX_ENDPOINTS]
    ]
    spreads, levels = _shown_by_endpoints([half[:, named] for half in halves], [z[:, named] for z in moved])
    for name, records, shown in (
        ("change_eer_months", moved, {}),
        ("change_eer_months_with_endpoints", moved, spreads),
        ("change_eer_months_with_levels", moved, spreads | levels),
        ("change_eer_months_without_baseline", halves, {}),
    ):
        rounds = []
        for scored in (speakers % 2 == 0, speakers % 2 == 1):
            everyone = People(speakers, np.zeros(len(halves)), scored, np.zeros(len(halves), bool))
            views = {view: standardise(values, ~scored) for view, values in shown.items()}
            linker = Linker(describe(records, ~scored) | views, everyone, np.ones(len(halves)))
            rounds.append(linker.trials(scored, 1, 1, features.data.budget.draws))
        yield linked(name, rounds)

    # The two studies take turns with each day's recordings.
    people = [[rows for rows in days if len(rows) > 1] for days in people]
    people = [days for days in people if len(days) >= _FEWEST_DAYS]
    if len(people) < FEWEST_SPEAKERS:
        raise NotMeasured("It needs two recordings a day.")
    studies = [np.array([rows[turn::2].mean(axis=0) for rows in days]) for days in people for turn in (0, 1)]
    changes = [(rows - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-9) for rows in _changes(studies)]
    attacks = {
        "the ups and downs": changes,
        "the same, whitened": whiten(changes, np.ones(len(changes), bool)),
    }
    yield linked("change_eer_same_days", [{name: _match(courses) for name, courses in attacks.items()}])


def _shown_by_endpoints(halves: Sequence[np.ndarray], changes: Sequence[np.ndarray]) -> tuple[Views, Views]:
    """Return how much each series of `[day, endpoint]` varies, and then its usual level.

    An endpoint over its change is the person's spread. Where a measure's `log_offset` is above 0, the slight
    curve between the two also tells the level. The second result grants that for all, and exactly.
    """
    usual = np.array([half[:BASELINE].mean(axis=0) for half in halves])
    is_ratio = (np.concatenate(halves) > 0).all(axis=0)
    own, later = [], []
    for half, centre, change in zip(halves, usual, changes, strict=True):
        sent = (half[BASELINE:] - centre) / np.where(is_ratio, centre, 1)
        own.append(sent.std(axis=0) / (change.std(axis=0) + 1e-9))
        later.append(sent.std(axis=0))
    spreads = np.log(np.mean([own, later], axis=0) + 1e-9)
    levels = np.where(is_ratio, np.log(abs(usual) + 1e-9), usual)
    return {"endpoints' spreads": spreads}, {
        "endpoints' levels": levels,
        "endpoints' levels and spreads": np.hstack([levels, spreads]),
    }


def _match(courses: Sequence[np.ndarray]) -> Trials:
    """Correlate each first study's days with each second study's, as far as both go."""
    scores = np.array(
        [
            [
                np.corrcoef(first[: len(second)].ravel(), second[: len(first)].ravel())[0, 1]
                for second in courses[1::2]
            ]
            for first in courses[::2]
        ]
    )
    return Trials(scores.ravel(), *map(np.ravel, np.indices(scores.shape)))


def _read_days(path: Path, settings: Days) -> list[list[np.ndarray]]:
    """Return each person's days in order, each as `[recording, measure]`."""
    people: dict[str, dict[int, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for number, row in read_table(path, [settings.speaker, settings.day, *settings.measures]):
        try:
            day, *values = (float(row[name]) for name in (settings.day, *settings.measures))
            people[row[settings.speaker]][int(day)].append(values)
        except (KeyError, ValueError):
            raise PrivsdkError(
                f"{path}, row {number}: give a speaker, and numbers for the day and measures"
            ) from None
    return [[np.array(days[day]) for day in sorted(days)] for days in people.values()]


def _changes(series: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return what `privsdk change` makes of each series of `[day, measure]`, once its baseline is full."""
    names = [f"m{column}" for column in range(series[0].shape[1])]
    rows = (
        [index, day, *values] for index, days in enumerate(series) for day, values in enumerate(days.tolist())
    )
    with tempfile.TemporaryDirectory() as folder:
        table, output = Path(folder, "days.csv"), Path(folder, "change.csv")
        write_table(table, ["speaker", "date", *names], rows)
        command = ["change", table, "-o", output, "--measures", ",".join(names), "--baseline", BASELINE]
        subprocess.run([sys.executable, "-m", "privsdk", *map(str, command)], check=True, capture_output=True)
        found = [row for _, row in read_table(output, ["speaker"]) if "distance" in row]
    return [
        np.array(
            [
                [float(row[f"{name}_change"]) for name in names]
                for row in found
                if row["speaker"] == str(index)
            ]
        )
        for index in range(len(series))
    ]
