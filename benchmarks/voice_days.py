"""What the voice check buys on a day with another speaker, and how much of a planted change it keeps."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
from _speech import read_rows
from _turns import Row, by_speaker, converse, partners, raised, sentence, set_aside, slowed

from privsdk import Baseline, Change, Voice, measure
from privsdk._core import SAMPLE_RATE

BASELINE_DAYS, LATER_DAYS, TURNS_A_DAY = 7, 6, 4
PLANTED = {slowed: ("speech_rate", "pitch_spread"), raised: ("pitch",)}

Changes = dict[tuple[str, bool], list[Change | None]]
"""By the kind of day, and whether it was checked. None is a day that gave too little speech."""


def days(rows: list[Row], random: np.random.Generator) -> Iterator[list[np.ndarray]]:
    """Cut one person's reading into turns of 2 to 8 seconds, and those into days."""
    samples = np.concatenate([sentence(row["path"]) for row in rows])
    ends = np.cumsum(random.integers(2 * SAMPLE_RATE, 8 * SAMPLE_RATE, len(samples) // SAMPLE_RATE))
    turns = np.split(samples, ends[ends < len(samples)])[:-1]
    return (turns[at : at + TURNS_A_DAY] for at in range(0, len(turns) - TURNS_A_DAY + 1, TURNS_A_DAY))


def follow(rows: list[Row], visitor: list[Row], changes: Changes, random: np.random.Generator) -> None:
    """The baseline's days are spent alone."""
    enrolment, later = set_aside(rows)
    voice, own = Voice.enrol(enrolment, SAMPLE_RATE), days(later, random)
    baselines = {checked: Baseline(BASELINE_DAYS) for checked in (False, True)}
    while not baselines[True].ready:
        samples = converse(next(own), [], random).samples
        for checked, baseline in baselines.items():
            baseline.add(measure(samples, SAMPLE_RATE, voice=voice if checked else None))

    def compare(kind: str, samples: np.ndarray, *checks: bool) -> None:
        for checked in checks:
            session = measure(samples, SAMPLE_RATE, voice=voice if checked else None)
            changes[kind, checked].append(None if session.reason else baselines[checked].compare(session))

    for mine, theirs in islice(zip(own, days(visitor, random), strict=False), LATER_DAYS):
        compare("alone", converse(mine, [], random).samples, False, True)
        compare("with a visitor", converse(mine, theirs, random).samples, False, True)
        for plant in PLANTED:
            changed = [plant(turn) for turn in mine]
            compare(plant.__name__, converse(changed, [], random).samples, False)
            compare(plant.__name__, converse(changed, theirs, random).samples, True)


def mean_change(changes: list[Change | None], name: str) -> float:
    """A day that was lost shows no change."""
    return float(np.mean([(change and change.values[name]) or 0 for change in changes]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the corpora")
    parser.add_argument("--tuning", action="store_true", help="use the speakers on whom settings are chosen")
    arguments = parser.parse_args()
    speakers = by_speaker(
        read_rows(arguments.data, "librispeech", "validation" if arguments.tuning else "test")
    )
    changes: Changes = defaultdict(list)
    random = np.random.default_rng(0)
    for rows, visitor in partners(speakers):
        follow(rows, visitor, changes, random)

    print(
        f"{len(speakers)} speakers. A planted change is alone without the check, and with a visitor with it."
    )
    for (kind, checked), each in changes.items():
        unusual = sum(bool(change and change.unusual) for change in each)
        pauses = f"{mean_change(each, 'pause_share'):+.2f} and {mean_change(each, 'pause_length'):+.2f}"
        print(
            f"{kind}, {'with' if checked else 'without'} the check: {unusual} of {len(each)} days unusual, "
            f"{each.count(None)} lost; pause share and length {pauses}"
        )
    for plant, names in PLANTED.items():
        for name in names:
            whole, left = (mean_change(changes[plant.__name__, checked], name) for checked in (False, True))
            print(
                f"{plant.__name__}, {name}: {whole:+.1f} own spreads; "
                f"{left:+.1f} ({left / whole:.0%}) survive"
            )


if __name__ == "__main__":
    main()
