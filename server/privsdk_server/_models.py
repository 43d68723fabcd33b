"""Models kept in the database, so that a study keeps its own through upgrades and on every worker."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from privsdk._core import BUNDLED, CARD_FILE, DIMENSIONS, Card, Model, PrivsdkError, load_model
from privsdk_server._database import Database
from privsdk_server._errors import not_found
from privsdk_server._schema import models
from privsdk_server._secrets import is_id, new_id
from privsdk_server._text import clean_label

_CACHED_MODELS = 32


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


def store_model(connection: sa.Connection, model: Model, registered_by: str | None = None) -> str:
    """Return the key of a new copy of `model`. A study pins a copy of its own, which nobody registered."""
    key, (extractor, head) = new_id(), model.graph_files
    connection.execute(
        models.insert().values(
            id=key,
            registered_by=registered_by,
            name=model.card.id,
            hash=model.card.hash,
            card=model.card.model_dump_json(),
            extractor=extractor,
            head=head,
        )
    )
    return key


def choices(connection: sa.Connection, researcher: str) -> dict[str, Card]:
    """Return the cards of the default model, the other bundled ones and the researcher's own, by key."""
    bundled = ["default", *sorted(card.parent.name for card in BUNDLED.glob(f"*/{CARD_FILE}"))]
    own = sa.select(models.c.id, models.c.card).where(models.c.registered_by == researcher)
    return {card.id: card for card in (load_model(name).card for name in bundled)} | {
        key: Card.model_validate_json(card) for key, card in connection.execute(own.order_by(models.c.name))
    }


def choose(connection: sa.Connection, researcher: str, key: str) -> Model:
    """Load one of `choices`, and never a folder of the server."""
    if key not in choices(connection, researcher):
        raise not_found("model")
    return read_model(connection, key) if is_id(key) else load_model(key)


def read_model(connection: sa.Connection, key: str) -> Model:
    row = connection.execute(models.select().where(models.c.id == key)).one()
    return Model(Card.model_validate_json(row.card), Path(row.name), row.extractor, row.head)


def cached_reader(database: Database) -> Callable[[str], Model]:
    @lru_cache(_CACHED_MODELS)
    def read(key: str) -> Model:
        with database.read() as connection:
            return read_model(connection, key)

    return read
