"""False flags and planted changes in `Trend`, for simulated people who do three tasks for 180 days.

A person's measures move together as the card says, and each day resembles the last. Their changes are from
a baseline of their own first seven days, by the same graph as on a phone. The settings were chosen on seed 1.
"""

import argparse
from collections.abc import Callable, Iterator

import numpy as np

from privsdk import Trend
from privsdk._change.likeness import CohortLikeness
from privsdk._core import load_measures

BASELINE, DAYS, COHORT = 7, 180, 20
KINDS = ("reading", "speech", "vowel")


class Simulation:
    def __init__(self, seed: int, budget: float, measures: str | None, tails: int) -> None:
        self.random, self.budget, self.tails = np.random.default_rng(seed), budget, tails
        self.measures = load_measures(measures)
        self.cohort = 0
        """How many people a table holds. With 0 a trend stands alone."""

    def days(self, kind: str, count: int, likeness: float) -> np.ndarray:
        """Return `[count, measures]` of one task, in the person's true spreads."""
        card = self.measures.card
        places = [card.names.index(name) for name in card.task(kind).measures]
        together = np.linalg.cholesky(np.array(card.task(kind).correlation)[np.ix_(places, places)])
        values = self.random.normal(size=(count, len(places))) @ together.T
        if self.tails:
            values *= np.sqrt((self.tails - 2) / self.random.chisquare(self.tails, (count, 1)))
        for day in range(1, count):
            values[day] = likeness * values[day - 1] + np.sqrt(1 - likeness**2) * values[day]
        return values

    def changes(self, values: np.ndarray) -> np.ndarray:
        """Of the days after the baseline. People vary from 0.7 to 1.4 times as much as is usual."""
        values = values * np.exp(self.random.normal(0, 0.17, values.shape[1]))
        later = values[BASELINE:]
        rows = np.vstack([np.tile(values[:BASELINE], len(later)), later.ravel()])
        return self.measures.run("scale", rows=rows, variances=np.ones_like(rows))[0].reshape(later.shape)

    def flags(self, kind: str, values: np.ndarray, likeness: float, every: int = 1) -> list[dict[str, int]]:
        """Return each day's lasting changes."""
        changes = self.changes(values)
        trend = Trend(BASELINE, budget=self.budget, tasks=len(KINDS), measures=self.measures.id)
        names, days = self.measures.card.task(kind).measures, every * np.arange(len(values))
        people = [values, *(self.days(kind, len(values), likeness) for _ in range(self.cohort - 1))]
        learned = CohortLikeness((days, each) for each in people[: self.cohort]).before(days[BASELINE:])
        found = trend.follow(names, changes, np.zeros(len(changes)), days[BASELINE:], _likeness=learned)
        return [{}] * BASELINE + found

    def is_flagged(self, likeness: float, every: int = 1) -> bool:
        return any(
            any(self.flags(kind, self.days(kind, DAYS // every, likeness), likeness, every)) for kind in KINDS
        )

    def is_found(self, shape: np.ndarray, count: int, likeness: float, start: int, every: int = 1) -> bool:
        """Move `count` measures of one task by `shape`. From `start`, one must be named the right way."""
        kind = KINDS[self.random.integers(len(KINDS))]
        names = self.measures.card.task(kind).measures
        values, chosen = self.days(kind, len(shape), likeness), self.random.choice(len(names), count, False)
        ways = self.random.choice([-1, 1], count)
        values[:, chosen] += np.outer(shape, ways)
        moved = {(names[place], way) for place, way in zip(chosen, ways, strict=True)}
        return any(moved & found.items() for found in self.flags(kind, values, likeness, every)[start:])

    def finds_step(self, count: int, likeness: float, within: int, every: int = 1) -> bool:
        """The step begins on any day after the baseline."""
        start = int(self.random.integers(BASELINE, DAYS // every - within + 1))
        return self.is_found(2.0 * (np.arange(start + within) >= start), count, likeness, start, every)

    def rows(self, people: int) -> Iterator[tuple[str, float]]:
        def share(trial: Callable[..., bool], *arguments: object) -> float:
            return float(np.mean([trial(*arguments) for _ in range(people)]))

        for likeness in (0, 0.3, 0.5):
            yield (
                f"Unchanged people flagged, at a day-to-day correlation of {likeness}",
                share(self.is_flagged, likeness),
            )
        yield "The same on every second day, at 0.25", share(self.is_flagged, 0.25, 2)
        yield "The same on weekly sessions, at 0.05", share(self.is_flagged, 0.05, 7)
        yield (
            "A step of two spreads in two measures, found within three weeks, at 0.3",
            share(self.finds_step, 2, 0.3, 21),
        )
        yield "The same in one measure", share(self.finds_step, 1, 0.3, 21)
        drift = np.linspace(0, 4, DAYS)
        yield (
            "A drift of four spreads in one measure, found before the end, at 0.3",
            share(self.is_found, drift, 1, 0.3, 0),
        )
        yield (
            "On weekly sessions, a step of two spreads in four measures, found within five",
            share(self.finds_step, 4, 0.05, 5, 7),
        )
        yield "Unchanged people flagged on weekly sessions at 0.3", share(self.is_flagged, 0.3, 7)
        self.cohort = COHORT
        for likeness in (0.05, 0.3):
            where = f"In a table of {COHORT} people, weekly at {likeness}"
            yield f"{where}: unchanged and flagged", share(self.is_flagged, likeness, 7)
            yield f"{where}: that step found", share(self.finds_step, 4, likeness, 5, 7)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1000, help="for each row")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--budget", type=float, default=0.1)
    parser.add_argument("--measures", help="the id of the measures; by default the newest")
    parser.add_argument(
        "--tails", type=int, default=0, help="days follow Student's t with this freedom, from 3"
    )
    arguments = parser.parse_args()
    simulation = Simulation(arguments.seed, arguments.budget, arguments.measures, arguments.tails)
    print("| 180 days of three tasks | share of people |\n|---|---|")
    for title, share in simulation.rows(arguments.people):
        print(f"| {title} | {share:.1%} |", flush=True)


if __name__ == "__main__":
    main()
