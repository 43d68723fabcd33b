"""What each level releases of some speech."""

import base64
import secrets
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from privsdk._core.card import Card, Sealing
from privsdk._core.errors import PrivsdkError
from privsdk._core.windows import HOP_SAMPLES, SAMPLE_RATE
from privsdk._protocol import coding
from privsdk._protocol.noise import add_noise, clip_to_grid
from privsdk._protocol.record import (
    FORMAT_VERSION,
    Level,
    Matrix,
    Missing,
    Noise,
    Record,
    bits_of,
    max_rows,
    reason_in,
)

HOP_SECONDS = HOP_SAMPLES / SAMPLE_RATE
_LONGEST_GAP = 255
# All of a record but its rows and gaps, with the longest task and model id.
_HEADER_BYTES = 1200


def coarse_count(windows: int, min_windows: int) -> int:
    """Round down to `min_windows` times a power of two, or to 0. Exact lengths link speakers."""
    return min_windows << (windows // min_windows).bit_length() >> 1 if windows >= min_windows else 0


def thin(rows: NDArray, count: int, offset: float) -> NDArray:
    """Sort the rows and keep `count`, evenly spaced, which keeps their distribution. `offset` is in 0..1."""
    chosen = (np.arange(count) * len(rows) + int(offset * len(rows))) // count
    return rows[np.lexsort(rows.T[::-1])[chosen]]


def default_clip(sealing: Sealing) -> float:
    """Return the smallest radius that clips nothing."""
    return sealing.rank * coding.largest_coefficient(sealing)


def require_sealing(card: Card) -> Sealing:
    if not card.sealing:
        raise PrivsdkError(f"{card.id} is not sealed, and noise would drown 896 values; use a sealed model")
    return card.sealing


@dataclass(frozen=True)
class RecordMaker:
    """Makes the records of one period and task. `rows` and `total` are in the units of `coding.to_rows`."""

    card: Card
    period_start: int = 0
    period_hours: int = 24
    task: str | None = None
    rng: np.random.Generator = field(default_factory=np.random.default_rng)
    """Only rounds. Noise and ids never come from it."""
    version: int = FORMAT_VERSION
    """Of the records without noise."""

    def missing(self, level: Level, reason: Missing) -> Record:
        return self._record(level, 0, reason=reason_in(self.version, reason))

    def ordered(self, rows: NDArray, starts: NDArray[np.float64]) -> list[Record]:
        steps = np.rint(np.diff(starts, prepend=starts[:1] - HOP_SECONDS) / HOP_SECONDS)
        gaps = np.where(steps < 1, _LONGEST_GAP, steps - 1).clip(0, _LONGEST_GAP).astype(np.uint8)
        parts = -(-len(rows) // self._max_rows)
        return [
            self._record(
                "ordered",
                len(part),
                vectors=self._pack(part),
                gaps=base64.b64encode(skips.tobytes()).decode(),
            )
            for part, skips in zip(np.array_split(rows, parts), np.array_split(gaps, parts), strict=True)
        ]

    def unordered(self, rows: NDArray, windows: int | None = None) -> Record:
        """`windows` is how many were heard, if `rows` is only a sample of them."""
        if not (count := self._coarse(windows or len(rows))):
            return self.missing("unordered", "too little speech")
        kept = thin(rows, min(count, self._max_rows, len(rows)), self.rng.random())
        return self._record("unordered", count, vectors=self._pack(kept))

    def pooled(self, total: NDArray[np.float64], windows: int) -> Record:
        if not (count := self._coarse(windows)):
            return self.missing("pooled", "too little speech")
        mean = total / windows
        if sealing := self.card.sealing:
            # The exact mean would give away the number of windows, which is its denominator.
            rounded = np.floor(total * count / windows + self.rng.random(len(total))) / count
            mean = coding.from_levels(rounded.clip(0, sealing.levels - 1), sealing)
        return self._record("pooled", count, vectors=Matrix.pack(mean[None], "float32"))

    def noisy(self, total: NDArray[np.float64], windows: int, noise: Noise) -> Record:
        """Silence counts as the middle of the model's range, and looks like any other period."""
        sealing = require_sealing(self.card)
        mean = coding.from_levels(total / windows, sealing) if windows else np.zeros(sealing.rank)
        values = add_noise(clip_to_grid(mean, noise.clip), noise.epsilon)
        return self._record("pooled", None, vectors=Matrix.pack(values[None], "int32"), noise=noise)

    def most_bytes(self, level: Level, windows: int) -> int:
        """Return a bound on the size of the ordered or unordered records of that many windows."""
        rows = windows if level == "ordered" else min(windows, self._max_rows)
        row_bits = bits_of(coding.window_encoding(self.card)) * coding.width(self.card) + 8
        # Base64 takes a byte for every six bits.
        return rows * row_bits // 6 + (rows // self._max_rows + 1) * _HEADER_BYTES

    @property
    def _max_rows(self) -> int:
        return max_rows(coding.window_encoding(self.card), coding.width(self.card))

    def _coarse(self, windows: int) -> int:
        return coarse_count(windows, self.card.health.min_windows)

    def _pack(self, rows: NDArray) -> Matrix:
        return Matrix.pack(rows, coding.window_encoding(self.card))

    def _record(self, level: Level, windows: int | None, **content: Any) -> Record:
        return Record(
            format_version=FORMAT_VERSION if "noise" in content else self.version,
            id=secrets.token_hex(16),
            model_id=self.card.id,
            model_hash=self.card.hash,
            period_start=self.period_start,
            period_hours=self.period_hours,
            level=level,
            task=self.task,
            speech_seconds=None if windows is None else round(windows * HOP_SECONDS, 2),
            **content,
        )

    def from_vectors(
        self,
        level: Level,
        vectors: NDArray[np.float32],
        starts: NDArray[np.float64],
        noise: Noise | None = None,
    ) -> list[Record]:
        """Return what leaves the device if this is all the speech of a period. Nothing is debited."""
        rows = coding.to_rows(vectors, self.card)
        total = rows.sum(axis=0, dtype=np.float64)
        if noise:
            return [self.noisy(total, len(rows), noise)]
        if not len(rows):
            return [self.missing(level, "no speech")]
        if level == "ordered":
            return self.ordered(rows, starts)
        return [self.unordered(rows) if level == "unordered" else self.pooled(total, len(rows))]
