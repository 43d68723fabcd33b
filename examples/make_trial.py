"""Write the export of an invented trial, in which the treated regain 0.5% more speech rate a week.

Usage: python examples/make_trial.py FILE.csv
"""

import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np

PEOPLE, DAYS = 40, 180
PERCENT_A_WEEK = {"control": 0.2, "treated": 0.7}


def write_trial(path: Path) -> None:
    random, rows = np.random.default_rng(0), ["pseudonym,arm,date,baseline,speech_rate_percent,score_clarity"]
    for person in range(PEOPLE):
        arm = list(PERCENT_A_WEEK)[person % 2]
        slope = random.normal(PERCENT_A_WEEK[arm], 0.2) / 7
        # A quarter leave early, and a quarter change phones.
        leaves, new_phone = np.where(random.random(2) < 0.25, random.integers(30, 150, 2), DAYS).tolist()
        for day in range(leaves):
            began = new_phone if day >= new_phone else 0
            rate = random.normal(slope * (day - began), 4)
            score = "" if day % 28 else f"{random.normal(60 + slope * day, 3):.0f}"
            rows.append(f"P{person:02},{arm},{date(2026, 1, 5) + timedelta(day)},b{began},{rate:.1f},{score}")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    write_trial(Path(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__))
