"""Participants, their links and their tokens."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from privsdk._core import HOUR_SECONDS, Link, PrivsdkError
from privsdk_server._errors import Refusal, not_found
from privsdk_server._pseudonyms import match_pseudonym, twin_key
from privsdk_server._schema import participants, studies, tokens
from privsdk_server._secrets import digest, is_id, new_id, new_token
from privsdk_server._studies import Study, find_study
from privsdk_server._withdrawals import revoke_tokens, token_hashes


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
        return Link.check_server(url)
    except ValueError as error:
        raise PrivsdkError(f"--url {url}: {error}") from error


def enrol_all(connection: sa.Connection, study: Study, pseudonyms: list[str], server: str) -> dict[str, Link]:
    """Enrol what `parse_pseudonyms` returned, unless the study has any of them in any spelling."""
    # This lock stops two researchers from enrolling `P01` and `p01` at once, and holds up no upload.
    connection.execute(sa.select(studies.c.id).filter_by(id=study.id).with_for_update(key_share=True))
    taken = {twin_key(pseudonym): pseudonym for pseudonym in _enrolled(connection, study)}
    for pseudonym in pseudonyms:
        if twin := taken.get(twin_key(pseudonym)):
            spelling = "" if twin == pseudonym else f" as {twin!r}, which differs only in letter case or form"
            raise PrivsdkError(
                f"{pseudonym} is enrolled already{spelling}; take another pseudonym, "
                "or give them a new link on the study page or with `privsdk admin new-link`"
            )
    return {
        pseudonym: issue_link(connection, study, enrol(connection, study, pseudonym), server)
        for pseudonym in pseudonyms
    }


def enrol(connection: sa.Connection, study: Study, pseudonym: str) -> str:
    """Return the id of a new participant. The pseudonym is not checked."""
    participant, now = new_id(), int(time.time())
    connection.execute(
        participants.insert().values(id=participant, study_id=study.id, pseudonym=pseudonym, enrolled_at=now)
    )
    return participant


def replace_links(connection: sa.Connection, study: Study, typed: Iterable[str], server: str) -> list[Link]:
    """Return a new link for each pseudonym, and end their earlier ones."""
    enrolled, links = _enrolled(connection, study), {}
    for pseudonym in (match_pseudonym(text, enrolled) for text in typed):
        if pseudonym in links:
            raise PrivsdkError(f"{pseudonym} is in the list already; give each person once")
        revoke_tokens(connection, token_hashes(connection, enrolled[pseudonym]))
        links[pseudonym] = issue_link(connection, study, enrolled[pseudonym], server)
    return list(links.values())


def _enrolled(connection: sa.Connection, study: Study) -> dict[str, str]:
    query = sa.select(participants).filter_by(study_id=study.id, withdrawn_at=None)
    return {row.pseudonym: row.id for row in connection.execute(query)}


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
