"""Models kept in the database, so that a study keeps its own through upgrades and on every worker."""

from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import sqlalchemy as sa
from pydantic import BaseModel, field_validator

from privsdk._core import (
    BUNDLED,
    CARD_FILE,
    DIMENSIONS,
    Card,
    Measure,
    MeasuresCard,
    Model,
    PrivsdkError,
    bundled_measures,
    describe_model,
    load_measures,
    load_model,
)
from privsdk_server._store.database import Database
from privsdk_server._store.schema import models
from privsdk_server._store.secrets import digest, is_id, new_id
from privsdk_server._studies.errors import Refusal, not_found
from privsdk_server._studies.text import clean_label

CUSTOM_MODEL = (
    "this model does not come with privsdk, so each participant needs a copy; "
    "their app fetches it from this server when they join, and an older app must be given it"
)
_CACHED_MODELS = 32


class PinnedMeasures(BaseModel):
    """What a study of change keeps of its measures' card: enough to read its records."""

    id: str
    hash: str
    measures: list[Measure]

    @field_validator("measures", mode="before")
    @classmethod
    def _add_texts(cls, measures: list[Any]) -> list[Any]:
        """Earlier releases kept no more of a measure than its title, unit and `sensitive`."""
        known = {measure.name: dict(measure) for measure in load_measures().card.measures}
        return [known.get(each["name"], {}) | each if isinstance(each, dict) else each for each in measures]

    @property
    def names(self) -> list[str]:
        return [measure.name for measure in self.measures]

    @property
    def card(self) -> Self:
        return self


Pinned = Model | PinnedMeasures


def newest_measures() -> PinnedMeasures:
    return PinnedMeasures.model_validate(load_measures().card, from_attributes=True)


def card_of(measures_id: str) -> MeasuresCard:
    """The newest stands in for one that this release lacks."""
    return load_measures(measures_id if measures_id in bundled_measures() else None).card


def known_kinds(measures_id: str) -> list[str]:
    return card_of(measures_id).kinds


def require_pinned(model_id: str, model_hash: str, card: Card | PinnedMeasures) -> None:
    if (model_id, model_hash) != (card.id, card.hash):
        raise Refusal(422, "unknown_model", f"the study takes only {describe_model(card.id, card.hash)}")


def fingerprint(card: Card) -> str:
    """Tell apart two models of one id. A card's `hash` leaves out its basis and its threshold."""
    return digest(card.model_dump_json())[:6]


def is_custom(model: Pinned) -> bool:
    """Whether it does not come with privsdk, so that devices must fetch it."""
    return isinstance(model, Model) and model.card not in _bundled().values()


def is_unsealed(model: Pinned) -> bool:
    """Whether its vectors give away as much as audio does."""
    return isinstance(model, Model) and not model.card.sealing


def is_stored_unsealed(connection: sa.Connection, key: str) -> bool:
    """The same for a stored model of vectors, without loading its graphs."""
    card = connection.scalars(sa.select(models.c.card).filter_by(id=key)).one()
    return not Card.model_validate_json(card).sealing


def check_model(model: Model) -> None:
    """Raise now what would otherwise stop a phone, or the scoring of its records."""
    card = model.card
    if clean_label(card.id, "the model's id") != card.id:
        raise PrivsdkError("the model's id has stray spaces; give it another, and export it again")
    if card.sealing and [len(row) for row in card.sealing.basis] != [DIMENSIONS] * card.sealing.rank:
        raise PrivsdkError(
            f"{card.id}: its basis is not {card.sealing.rank} by {DIMENSIONS}; export it again"
        )
    model.check()
    for rows in (1, 2):
        model.score(np.zeros((rows, DIMENSIONS)))


def store_model(connection: sa.Connection, model: Pinned, registered_by: str | None = None) -> str:
    """Return the key of a new copy of `model`. A study pins a copy of its own, which nobody registered."""
    key, card = new_id(), model.card
    extractor, head = model.graph_files if isinstance(model, Model) else (b"", b"")
    connection.execute(
        models.insert().values(
            id=key,
            registered_by=registered_by,
            name=card.id,
            hash=card.hash,
            card=card.model_dump_json(),
            extractor=extractor,
            head=head,
        )
    )
    return key


def choices(connection: sa.Connection, researcher: str) -> dict[str, Card]:
    """Return the cards of the default model, the other bundled ones and the researcher's own, by key."""
    own = sa.select(models.c.id, models.c.card).where(models.c.registered_by == researcher)
    return _bundled() | {
        key: Card.model_validate_json(card) for key, card in connection.execute(own.order_by(models.c.name))
    }


def remove_model(connection: sa.Connection, researcher: str, key: str) -> None:
    """No study is affected, since each has pinned a copy of its own."""
    if is_id(key):
        connection.execute(models.delete().filter_by(id=key, registered_by=researcher))


def choose(connection: sa.Connection, researcher: str, key: str) -> Pinned:
    """Load one of `choices`, and never a folder of the server."""
    if key not in choices(connection, researcher):
        raise not_found("model")
    return read_model(connection, key) if is_id(key) else load_model(key)


def read_model(connection: sa.Connection, key: str) -> Pinned:
    row = connection.execute(models.select().where(models.c.id == key)).one()
    if not row.extractor:
        return PinnedMeasures.model_validate_json(row.card)
    return Model(Card.model_validate_json(row.card), Path(row.name), row.extractor, row.head)


def cached_reader(database: Database) -> Callable[[str], Pinned]:
    @lru_cache(_CACHED_MODELS)
    def read(key: str) -> Pinned:
        with database.read() as connection:
            return read_model(connection, key)

    return read


@cache
def _bundled() -> dict[str, Card]:
    names = ["default", *sorted(card.parent.name for card in BUNDLED.glob(f"*/{CARD_FILE}"))]
    return {card.id: card for card in (load_model(name).card for name in names)}
