"""The time and the memory that `privsdk change` takes for a large table of measures."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from privsdk import Session, measure
from privsdk._tables import write_table

EXAMPLE = Path(__file__).parents[1] / "examples" / "hello.wav"


def rows(session: Session, people: int, days: int) -> Iterator[list[object]]:
    """Each person starts on another day, and their values vary by 3%."""
    usual = np.array([*session.values.values(), *session.conditions.values(), session.seconds_speech], float)
    random = np.random.default_rng(0)
    for person in range(people):
        for day, values in enumerate((usual * random.normal(1, 0.03, (days, len(usual)))).tolist()):
            when = str(date(2026, 1, 1) + timedelta(day + person % 50))
            numbers = [None if np.isnan(value) else value for value in values]
            yield [f"P{person}", when, "reading", *numbers, session.measures_id]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=1000)
    parser.add_argument("--days", type=int, default=100)
    parser.add_argument("--measures", help="the id of the measures; by default the newest")
    arguments = parser.parse_args()
    session = measure(EXAMPLE, task="reading", measures=arguments.measures)
    header = [
        "speaker",
        "date",
        "task",
        *session.values,
        *session.conditions,
        "seconds_speech",
        "measured_with",
    ]
    with tempfile.TemporaryDirectory() as folder:
        write_table(
            table := Path(folder, "table.csv"), header, rows(session, arguments.people, arguments.days)
        )
        began = time.monotonic()
        subprocess.run(
            [sys.executable, "-m", "privsdk", "change", table, "-o", Path(folder, "out.csv")], check=True
        )
        seconds, used = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{session.measures_id}: {seconds:.1f} s, {used.ru_utime + used.ru_stime:.1f} s of CPU, "
        f"{used.ru_maxrss / 1024:.0f} MB"
    )


if __name__ == "__main__":
    main()
