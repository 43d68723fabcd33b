"""Between a model's 896 values and the numbers that a record holds."""

import numpy as np
from numpy.typing import NDArray

from privsdk._core.card import Card, Sealing
from privsdk._core.errors import PrivsdkError
from privsdk._core.model import Model, describe_model
from privsdk._core.windows import DIMENSIONS
from privsdk._protocol.noise import GRID
from privsdk._protocol.record import Record, RecordError


def window_encoding(card: Card) -> str:
    return f"uint{(card.sealing.levels - 1).bit_length()}" if card.sealing else "float32"


def width(card: Card) -> int:
    return card.sealing.rank if card.sealing else DIMENSIONS


def to_rows(vectors: NDArray[np.float32], card: Card) -> NDArray[np.float32]:
    """Return the numbers of a sealed model's levels, `[n, k]`, or any other model's vectors as they are."""
    if vectors.shape[1:] != (DIMENSIONS,) or not np.isfinite(vectors).all():
        raise PrivsdkError(f"the vectors are not rows of {DIMENSIONS} numbers; extract them again")
    if not (sealing := card.sealing):
        return vectors
    basis = np.asarray(sealing.basis, np.float32)
    levels = np.rint(vectors @ basis.T / sealing.step + (sealing.levels - 1) / 2).clip(0, sealing.levels - 1)
    if not np.allclose(from_levels(levels, sealing) @ basis, vectors, rtol=0, atol=1e-4):
        raise PrivsdkError(f"the vectors are not those of the sealed model {card.id}; extract them again")
    return levels


def from_levels(levels: NDArray, sealing: Sealing) -> NDArray[np.float64]:
    return (levels.astype(np.float64) - (sealing.levels - 1) / 2) * sealing.step


def largest_coefficient(sealing: Sealing) -> float:
    return (sealing.levels - 1) / 2 * sealing.step


def check_record(record: Record, card: Card) -> None:
    """Raise `RecordError` unless the model of `card` can have made `record`."""
    if (record.model_id, record.model_hash) != (card.id, card.hash):
        raise RecordError(f"the record's model is unknown; expected {describe_model(card.id, card.hash)}")
    if not (matrix := record.vectors):
        return
    if matrix.width != width(card):
        raise RecordError(f"the record's rows hold {matrix.width} values, and {card.id} gives {width(card)}")
    if record.noise and not card.sealing:
        raise RecordError(f"the record has noise, which needs a sealed model, and {card.id} is not one")
    if record.level != "pooled" and matrix.encoding != window_encoding(card):
        raise RecordError(f"the record holds {matrix.encoding}, and {card.id} gives {window_encoding(card)}")
    if card.sealing and not record.noise:
        largest = np.abs(coefficients(record, card)).max()
        if largest > largest_coefficient(card.sealing) * (1 + 1e-6):
            raise RecordError(f"the record holds a value that {card.id} cannot give")


def coefficients(record: Record, card: Card) -> NDArray[np.float64]:
    """Return a checked record's `[rows, k]` coefficients, or its `[rows, 896]` if the model is not sealed."""
    if not record.vectors:
        return np.empty((0, width(card)))
    values = record.vectors.unpack()
    if record.noise:
        return values * (record.noise.clip / GRID)
    if card.sealing and record.level != "pooled":
        return from_levels(values, card.sealing)
    return values.astype(np.float64)


def restore(record: Record, card: Card) -> NDArray[np.float32]:
    """Return a checked record's `[rows, 896]` vectors."""
    values = coefficients(record, card).astype(np.float32)
    return values @ np.asarray(card.sealing.basis, np.float32) if card.sealing else values


def score_record(record: Record, model: Model) -> float | None:
    """Return the health head's probability for a checked record, or None if it has too little speech."""
    needed = 1 if record.level == "pooled" else model.card.health.min_windows
    if not record.vectors or record.vectors.rows < needed:
        return None
    return model.score(restore(record, model.card))
