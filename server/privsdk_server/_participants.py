"""Participants, their links and their tokens."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from privsdk._core import HOUR_SECONDS, Link, PrivsdkError
from privsdk_server._errors import Refusal
from privsdk_server._pseudonyms import match_pseudonym, twin_key
from privsdk_server._roster import Roster, assign
from privsdk_server._schema import participants, studies, tokens
from privsdk_server._secrets import derive_token, digest, new_id, new_token
from privsdk_server._studies import Study, find_study
from privsdk_server._withdrawals import revoke_tokens, token_hashes

NEW_LINK = "new link"
"""A participant's `device_state` until the next upload."""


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


def enrol_all(
    connection: sa.Connection, study: Study, pseudonyms: list[str], server: str, key: str | None = None
) -> dict[str, Link]:
    """Enrol what `parse_pseudonyms` returned, unless the study has any of them in any spelling.

    Those who were enrolled with the same `key` get the same link again.
    """
    _lock(connection, study)
    enrolled, links = _enrolled(connection, study), {}
    taken = {twin_key(pseudonym): pseudonym for pseudonym in enrolled}
    for pseudonym in pseudonyms:
        if (twin := taken.get(twin_key(pseudonym))) is None:
            if study.closed_at:
                raise PrivsdkError("the study is closed; reopen it to enrol anyone")
            links[pseudonym] = issue_link(connection, study, enrol(connection, study, pseudonym), server, key)
        elif twin == pseudonym and (link := issued_link(connection, study, enrolled[twin], server, key)):
            links[pseudonym] = link
        else:
            spelling = "" if twin == pseudonym else f" as {twin!r}, which differs only in letter case or form"
            raise PrivsdkError(
                f"{pseudonym} is enrolled already{spelling}; take another pseudonym, "
                "or give them a new link on their page or with `privsdk admin new-link`"
            )
    return links


def enrol_roster(
    connection: sa.Connection, study: Study, roster: Roster, server: str, key: str | None = None
) -> dict[str, Link]:
    """Enrol those who are new, and give everyone their arm, site and covariates."""
    _lock(connection, study)
    enrolled = _enrolled(connection, study)
    new = [
        pseudonym
        for pseudonym in roster.people
        if pseudonym not in enrolled or _issued(connection, enrolled[pseudonym], key, revoked_at=None)
    ]
    links = enrol_all(connection, study, new, server, key)
    assign(connection, study.id, roster)
    return links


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
            raise PrivsdkError(f"{pseudonym} is in this list twice; give each person once")
        links[pseudonym] = replace_link(connection, study, enrolled[pseudonym], server)
    return list(links.values())


def replace_link(
    connection: sa.Connection, study: Study, participant: str, server: str, key: str | None = None
) -> Link:
    """With the same `key` again, the link stays as it is."""
    _lock(connection, study)
    if link := issued_link(connection, study, participant, server, key):
        return link
    revoke_tokens(connection, token_hashes(connection, participant))
    theirs = participants.update().filter_by(id=participant, withdrawn_at=None)
    connection.execute(theirs.values(device_state=NEW_LINK))
    return issue_link(connection, study, participant, server, key)


def _lock(connection: sa.Connection, study: Study) -> None:
    """Stop two researchers from enrolling `P01` and `p01` at once. This holds up no upload."""
    connection.execute(sa.select(studies.c.id).filter_by(id=study.id).with_for_update(key_share=True))


def _enrolled(connection: sa.Connection, study: Study) -> dict[str, str]:
    query = sa.select(participants.c.pseudonym, participants.c.id).filter_by(
        study_id=study.id, withdrawn_at=None
    )
    return {row.pseudonym: row.id for row in connection.execute(query)}


def issue_link(
    connection: sa.Connection, study: Study, participant: str, server: str, key: str | None = None
) -> Link:
    """The link holds the only copy of its token."""
    token = derive_token(key or new_token(), participant)
    connection.execute(
        tokens.insert().values(hash=digest(token), participant_id=participant, consent=study.consent)
    )
    return _link(study, participant, server, token, study.consent)


def issued_link(
    connection: sa.Connection, study: Study, participant: str, server: str, key: str | None
) -> Link | None:
    """Return the link that `key` gave this participant, if it gave one."""
    if not key or not (row := _issued(connection, participant, key)):
        return None
    if row.revoked_at is not None:
        raise Refusal(409, "replaced", "a link that this form gave has been revoked since; nothing changed")
    return _link(study, participant, server, derive_token(key, participant), row.consent)


def _issued(connection: sa.Connection, participant: str, key: str | None, **also: None) -> sa.Row | None:
    token_hash = digest(derive_token(key or "", participant))
    return connection.execute(tokens.select().filter_by(hash=token_hash, **also)).first()


def _link(study: Study, participant: str, server: str, token: str, consent: str) -> Link:
    budget = study.budget
    if study.days and study.epsilon and study.noisy_records:
        # The phone knows nothing of the study's length, and must not spend more than the preview showed.
        budget = round(study.epsilon * study.noisy_records, 3)
    return Link(
        server=server,
        study=study.id,
        participant=participant,
        model=study.model_name,
        hash=study.model_hash,
        period=None if study.epsilon is None else study.period_hours * HOUR_SECONDS,
        budget=budget,
        consent=consent,
        token=token,
        **study.model_dump(include={"name", "level", "listen", "every", "epsilon", "clip"}),
    )


def authenticate(connection: sa.Connection, token: str) -> Bearer:
    row = connection.execute(
        sa.select(*participants.c["id", "study_id", "withdrawn_at"], tokens.c.consent, tokens.c.revoked_at)
        .join_from(tokens, participants)
        .where(tokens.c.hash == digest(token))
    ).first()
    if row is None or row.revoked_at is not None:
        raise Refusal(401, "invalid_token", "the token is unknown or revoked; ask the study for a new link")
    study = find_study(connection, row.study_id, None)
    return Bearer(row.id, study, row.consent, row.withdrawn_at is not None)


def has_records(connection: sa.Connection, bearer: Bearer) -> bool:
    table = bearer.study.table
    return bool(
        connection.scalar(sa.select(table.c.id).filter_by(participant_id=bearer.participant).limit(1))
    )
