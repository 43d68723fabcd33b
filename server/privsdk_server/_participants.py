"""Participants, their links and their tokens."""

import time
from dataclasses import dataclass

import sqlalchemy as sa

from privsdk._core.errors import PrivsdkError
from privsdk._core.records.link import Link
from privsdk._core.records.record import HOUR_SECONDS
from privsdk_server._database import upsert
from privsdk_server._errors import Refusal, not_found
from privsdk_server._schema import participants, tokens
from privsdk_server._secrets import digest, is_id, new_id, new_token
from privsdk_server._studies import Study, find_study
from privsdk_server._text import clean_name


@dataclass(frozen=True)
class Bearer:
    """Whom a valid token stands for."""

    participant: str
    study: Study
    consent: str
    withdrawn: bool


def check_url(url: str) -> str:
    """Return `url` as a link will carry it, or refuse one that phones would."""
    try:
        return Link._is_secure(url)
    except ValueError as error:
        raise PrivsdkError(f"--url {url}: {error}") from error


def enrol(connection: sa.Connection, study: Study, pseudonym: str) -> str:
    """Return the id of a new participant."""
    pseudonym, participant = clean_name(pseudonym, "pseudonym"), new_id()
    insert = upsert(connection, participants).values(
        id=participant, study_id=study.id, pseudonym=pseudonym, enrolled_at=int(time.time())
    )
    if not connection.execute(insert.on_conflict_do_nothing().returning(participants.c.id)).first():
        raise PrivsdkError(
            f"{pseudonym} is enrolled already; give them a new link, or take another pseudonym"
        )
    return participant


def issue_link(connection: sa.Connection, study: Study, participant: str, server: str) -> Link:
    """The link holds the only copy of its token."""
    token = new_token()
    connection.execute(
        tokens.insert().values(hash=digest(token), participant_id=participant, consent=study.consent)
    )
    return Link(
        server=server,
        study=study.id,
        participant=participant,
        model=study.model_name,
        hash=study.model_hash,
        period=None if study.epsilon is None else study.period_hours * HOUR_SECONDS,
        token=token,
        **study.model_dump(
            include={"name", "level", "listen", "every", "epsilon", "budget", "clip", "consent"}
        ),
    )


def find_pseudonym(connection: sa.Connection, study: Study, participant: str) -> str:
    """Refuse a participant who has withdrawn, or is not of this study."""
    query = sa.select(participants.c.pseudonym).filter_by(id=participant, study_id=study.id)
    pseudonym = is_id(participant) and connection.scalar(query)
    if not pseudonym:
        raise not_found("participant")
    return pseudonym


def authenticate(connection: sa.Connection, token: str) -> Bearer:
    row = connection.execute(
        sa.select(participants, tokens.c.consent, tokens.c.revoked_at)
        .join_from(tokens, participants)
        .where(tokens.c.hash == digest(token))
    ).first()
    if row is None or row.revoked_at is not None:
        raise Refusal(401, "invalid_token", "the token is unknown or revoked; ask the study for a new link")
    study = find_study(connection, row.study_id, None)
    return Bearer(row.id, study, row.consent, row.withdrawn_at is not None)
