"""One manifest as `adapt` takes it: who has the condition, or how each recording was rated."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from privsdk._core import PrivsdkError, count
from privsdk._tables import Recording, clean_name, is_missing, read_manifest
from privsdk_export.data.split import FOLDS
from privsdk_export.settings.recipe import Corpus, Health, Rating
from privsdk_export.training.catalogue import Entry, make_entry

_FEWEST_SPEAKERS = len(FOLDS)


@dataclass(frozen=True)
class OwnRecordings:
    manifest: Path
    recordings: list[Recording]
    health: Health
    left_out: str = ""
    """Says which rows had no label or rating, if any."""

    def __post_init__(self) -> None:
        self.require_both_groups(self.entries(Corpus(name="own", manifest=self.manifest, tasks=["health"])))

    def entries(self, corpus: Corpus) -> list[Entry]:
        return [make_entry(corpus, recording, "train", self.health) for recording in self.recordings]

    def require_both_groups(self, entries: Sequence[Entry], kind: str = "") -> None:
        ill, well = (len({one.speaker for one in entries if one.positive == side}) for side in (True, False))
        if min(ill, well) < _FEWEST_SPEAKERS:
            which = (
                f"with {self.health.condition}"
                if self.health.rating
                else f"labelled {self.health.positive!r}"
            )
            raise PrivsdkError(
                f"{self.manifest}: has {count(ill, 'speaker')}{kind} {which} and {well} others; "
                f"give at least {_FEWEST_SPEAKERS} of each. {self.left_out}".removesuffix(". ")
            )


def with_labels(manifest: Path, positive: str) -> OwnRecordings:
    """Every label but `positive` is a control, unless it is what people write in place of a value."""
    rows, positive = read_manifest(manifest), clean_name(positive).lower()
    labels = Counter(row.label or "" for row in rows)
    if positive not in labels:
        choices = ", ".join(sorted(filter(None, labels))[:10])
        way_out = f"give one of: {choices}" if choices else "add a column named label, or use --target"
        raise PrivsdkError(f"{manifest}: no row has the label {positive!r}; {way_out}")
    missing = {label: rows for label, rows in labels.items() if label != positive and is_missing(label)}
    listed = ", ".join(f"{number} with {label or 'an empty cell'!r}" for label, number in missing.items())
    return OwnRecordings(
        manifest,
        [row for row in rows if (row.label or "") not in missing],
        Health(condition=positive, positive=positive),
        listed and f"Rows left out because they have no label: {listed}",
    )


def with_ratings(manifest: Path, column: str, flag_from: float | None) -> OwnRecordings:
    rows = read_manifest(manifest, rated=[column])
    rated = {row: given for row in rows if (given := row.ratings[0]) is not None}
    if len(values := sorted(set(rated.values()))) < 2:
        raise PrivsdkError(
            f"{manifest}: {column} holds fewer than two different numbers; choose another column"
        )
    # The card goes to every phone, so the scale's ends are round numbers and not one person's rating.
    step = 10 ** math.floor(math.log10(values[-1] - values[0]))
    lowest, highest = step * math.floor(values[0] / step), step * math.ceil(values[-1] / step)
    if flag_from is None:
        flag_from = max(round(10 * median(rated.values()) / step) * step / 10, values[1])
    if not values[0] < flag_from <= values[-1]:
        raise PrivsdkError(
            f"{manifest}: {column} lies between {lowest:g} and {highest:g}; give --flag-from within that"
        )
    rating = Rating(column=column, lowest=lowest, highest=highest, positive_from=flag_from)
    left_out = f"Rows left out because they have no {column}: {len(rows) - len(rated)}" * (
        len(rated) < len(rows)
    )
    health = Health(condition=f"{rating.column} of {flag_from:g} or more", rating=rating)
    return OwnRecordings(manifest, [row for row in rows if row in rated], health, left_out)
