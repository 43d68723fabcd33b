"""Which speakers train, which choose settings, and which are reported on."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from privsdk._core import PrivsdkError
from privsdk._tables import Recording, Spellings, read_table, write_table

FOLDS = tuple(f"fold{number}" for number in range(1, 6))
PARTS = ("train", "validation", "test", *FOLDS)
HOLD_OUT_SHARES = {"train": 0.6, "validation": 0.15, "test": 0.25}
FOLD_SHARES = dict.fromkeys(FOLDS, 1 / len(FOLDS))

Split = dict[str, str]
"""The part of each `Recording.group`."""


def make_split(recordings: Iterable[Recording], shares: Mapping[str, float], seed: int) -> Split:
    """Deal the groups out in proportion to `shares`, balanced by label or rating, sex and age."""
    examples = list({recording.group: recording for recording in recordings}.values())
    examples.sort(key=lambda recording: recording.group)
    random = np.random.default_rng(seed)
    ordered = sorted((examples[index] for index in random.permutation(len(examples))), key=_stratum)
    wanted = np.array(list(shares.values())) / sum(shares.values())
    dealt = np.zeros(len(shares))
    split = {}
    for count, recording in enumerate(ordered, start=1):
        # Neighbours are alike, so serving whichever part is furthest behind balances every stratum.
        part = np.argmax(wanted * count - dealt + random.uniform(0, 1e-6, len(shares)))
        dealt[part] += 1
        split[recording.group] = list(shares)[part]
    return split


def _stratum(recording: Recording) -> tuple[bool, str, float, str, float]:
    label = recording.label if recording.speaker else None
    rating = recording.ratings[0] if recording.ratings else None
    return bool(recording.matched), label or "", rating or 0, recording.sex or "", recording.age or 0


def without_folds(split: Split, recordings: Sequence[Recording]) -> Split:
    """Return the parts for one model, not five. Matched speakers are the fair test, so it gets them all."""
    groups = {recording.group for recording in recordings}
    matched = {recording.group for recording in recordings if recording.matched}
    parts = {group: split[group] for group in groups}
    for group in (group for group in groups if split[group] in FOLDS):
        is_test = group in matched if matched and matched != groups else split[group] in FOLDS[-2:]
        parts[group] = "test" if is_test else "validation" if split[group] == FOLDS[0] else "train"
    return parts


def read_split(path: Path, spellings: Spellings | None = None) -> Split:
    split: Split = {}
    spellings = spellings or Spellings()
    for number, row in read_table(path, ("group", "part")):
        group = spellings.clean(row.get("group", ""), f"{path}, row {number}")
        part = row.get("part", "").lower()
        if not group or part not in PARTS:
            raise PrivsdkError(f"{path}, row {number}: give a group, and a part out of {', '.join(PARTS)}")
        if split.setdefault(group, part) != part:
            raise PrivsdkError(f"{path}, row {number}: {group!r} is in {split[group]} too; keep one")
    return split


def write_split(split: Split, path: Path) -> None:
    write_table(path, ("group", "part"), sorted(split.items()))
