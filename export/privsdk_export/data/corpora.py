"""An experiment's manifests and split, read together."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from privsdk._core import PrivsdkError
from privsdk._tables import Recording, Spellings, read_manifest
from privsdk_export.data.files import file_hash
from privsdk_export.data.split import HOLD_OUT_SHARES, Split, make_split, read_split, without_folds

_SHARES_BESIDE_A_TEST_CORPUS = {"train": 0.8, "validation": 0.2}
_Item = TypeVar("_Item")


@dataclass(frozen=True, eq=False)
class Clip:
    """A row of a manifest, with the name of its corpus and the part that its speaker is in."""

    corpus: str
    recording: Recording
    part: str

    @property
    def speaker(self) -> str:
        return self.recording.group


class Corpora:
    """A speaker has one spelling and one part in all of them."""

    def __init__(self, split_file: Path | None, seed: int) -> None:
        self.spellings, self._split_file, self._seed = Spellings(), split_file, seed
        self.split = read_split(split_file, self.spellings) if split_file else {}
        self._fixed: Split = {}

    def read(self, manifest: Path, required: Collection[str], rated: Sequence[str] = ()) -> list[Recording]:
        return read_manifest(manifest, required, self.spellings, rated)

    def place(self, recordings: Iterable[Recording], shares: Mapping[str, float]) -> None:
        """Deal out the speakers who have no part yet. A split from a file must have named them all."""
        free = [recording for recording in recordings if recording.group not in self.split]
        if free and self._split_file:
            raise PrivsdkError(
                f"{self._split_file}: {free[0].group!r} has no part; add a row for every speaker"
            )
        self.split |= make_split(free, shares, self._seed)

    def fix(self, manifest: Path, recordings: Iterable[Recording], part: str) -> None:
        """Put all of a corpus's speakers in one part, whatever the split says."""
        for recording in recordings:
            if self._fixed.setdefault(recording.group, part) != part:
                raise PrivsdkError(f"{manifest}: {recording.group} is in two parts; remove one")

    def hold_out(self, corpora: Iterable[Sequence[Recording]]) -> Split:
        """Return train, validation or test for each of these speakers, and never a fold."""
        split = dict(self._fixed)
        shares = _SHARES_BESIDE_A_TEST_CORPUS if "test" in split.values() else HOLD_OUT_SHARES
        for recordings in corpora:
            free = [recording for recording in recordings if recording.group not in split]
            self.place(free, shares)
            split |= without_folds(self.split, free)
        return split


def check_labels(
    manifest: Path, recordings: Iterable[Recording], column: str, labels: tuple[str, str], table: str
) -> None:
    """`table` is where the recipe names the two labels."""
    for recording in recordings:
        if (value := getattr(recording, column)) not in labels:
            raise PrivsdkError(
                f"{manifest}: the {column} {value!r} is neither {labels[0]!r} nor {labels[1]!r}; "
                f"correct it, or set {table}.positive and {table}.negative in the recipe"
            )


def fingerprint(clips: Sequence[Clip]) -> list[object]:
    """Return what identifies the data wherever it is stored: rows, parts and the content of the files."""
    hashes = {path: file_hash(path) for path in {clip.recording.path for clip in clips}}
    return [
        (hashes[clip.recording.path], clip.recording.model_dump(exclude={"path"}), clip.part)
        for clip in clips
    ]


def grouped(items: Iterable[_Item], key: Callable[[_Item], Hashable]) -> list[list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def by_speaker(clips: Iterable[Clip]) -> list[list[Clip]]:
    return grouped(clips, lambda clip: (clip.corpus, clip.speaker))


def speakers_of(clips: Iterable[Clip]) -> np.ndarray:
    return np.array([clip.speaker for clip in clips])


def count_speakers(clips: Iterable[Clip]) -> int:
    return len({clip.speaker for clip in clips})
