"""False alarms and planted steps in `privsdk change`, on six months of real home recordings.

Each person's days are shuffled, so nobody changes. In their real order some people do change, so that column
is an upper bound. The settings were chosen on the odd-numbered people.
"""

import argparse
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np

from privsdk._change.cohort import read_cohort
from privsdk._change.verdicts import Verdicts
from privsdk._tables import read_table, write_table

BASELINE = 7
LIKENESS = 0.3
STEP_DAYS = (12, BASELINE)
COLUMNS = {
    "jitter, shimmer, HNR": ["jitter(%)", "shimmer", "hnr"],
    "six": ["jitter(%)", "shimmer", "hnr", "rpde", "dfa", "ppe"],
}

People = dict[str, np.ndarray]


def read_days(path: Path, names: list[str], odd: bool, whole_day: bool) -> People:
    """Return each person's `[days, measures]`: the mean of each day, or its first recording."""
    people: dict[str, dict[int, list]] = defaultdict(lambda: defaultdict(list))
    for _, row in read_table(path, ["subject#", "test_time", *names]):
        if int(row["subject#"]) % 2 == odd:
            people[row["subject#"]][int(float(row["test_time"]))].append([float(row[name]) for name in names])
    return {
        person: np.array([np.mean(rows if whole_day else rows[:1], axis=0) for rows in days.values()])
        for person, days in people.items()
    }


def verdicts(people: People, names: list[str]) -> list[np.ndarray]:
    """Return each person's `[2, sessions]`: the distance, and whether there was a lasting change."""
    with tempfile.TemporaryDirectory() as folder:
        rows = (
            [person, 7 * day, *values]
            for person, days in people.items()
            for day, values in enumerate(days.tolist())
        )
        write_table(Path(folder, "days.csv"), ["speaker", "date", *names], rows)
        cohort = read_cohort(Path(folder, "days.csv"), names)
    found = Verdicts(cohort, BASELINE)
    sessions = [course.line.sessions for course in found.judge()]
    return [np.array([found.distances[each], [at in found.lasting for at in each]]) for each in sessions]


def with_likeness(days: np.ndarray, likeness: float) -> np.ndarray:
    """Make each shuffled day resemble the last, and keep their spread."""
    values = days - days.mean(axis=0)
    for day in range(1, len(values)):
        values[day] = likeness * values[day - 1] + np.sqrt(1 - likeness**2) * values[day]
    return values + days.mean(axis=0)


def with_step(days: np.ndarray, start: int, in_all: bool, random: np.random.Generator) -> np.ndarray:
    """Move the person by two standard deviations of their own days, and return five days of that.

    One measure moves up or down. All move as on a hoarser day, which is the hardest way to notice.
    """
    count = days.shape[1]
    one = np.eye(count)[random.integers(count)] * random.choice([-1, 1])
    step = 2 * days.std(axis=0, ddof=1) * (np.sign(np.corrcoef(days.T)[0]) if in_all else one)
    return (days + step * (np.arange(len(days)) >= start)[:, None])[: start + 5]


def run(people: People, names: list[str], shuffles: int) -> list[float]:
    random = np.random.default_rng(0)
    figures: dict[str, list] = defaultdict(list)
    for _ in range(shuffles):
        shuffled = {person: random.permutation(days) for person, days in people.items()}
        for distances, lasting in verdicts(shuffled, names):
            figures["unusual"] += list(distances[BASELINE:] > 1)
            figures["false"].append(lasting.any())
        alike = {person: with_likeness(days, LIKENESS) for person, days in shuffled.items()}
        figures["alike"] += [lasting.any() for _, lasting in verdicts(alike, names)]
        figures["real"] = figures["real"] or [lasting.any() for _, lasting in verdicts(people, names)]
        for start, in_all in product(STEP_DAYS, (False, True)):
            stepped = {person: with_step(days, start, in_all, random) for person, days in shuffled.items()}
            found = [lasting[start:].any() for _, lasting in verdicts(stepped, names)]
            figures[f"{start} {in_all}"] += found
    return [float(np.mean(values)) for values in figures.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="measures.csv of Parkinsons Telemonitoring")
    parser.add_argument("--shuffles", type=int, default=10)
    parser.add_argument("--tuning", action="store_true", help="use the people on whom settings are chosen")
    arguments = parser.parse_args()
    header = next(read_table(arguments.table, ["subject#"]))[1]
    print(
        "| measures | a session is | unusual days | false lasting change "
        "| at a correlation of 0.3 | in real order "
        "| step found: in one measure | in all | straight after the baseline: one | all |"
    )
    print("|---" * 10 + "|")
    for title, names in (COLUMNS | {"all sixteen": list(header)[6:]}).items():
        for whole_day in (True, False):
            figures = run(
                read_days(arguments.table, names, arguments.tuning, whole_day), names, arguments.shuffles
            )
            session = "a day's mean" if whole_day else "one recording"
            print(
                f"| {title} | {session} | " + " | ".join(f"{figure:.1%}" for figure in figures) + " |",
                flush=True,
            )


if __name__ == "__main__":
    main()
