"""Participants' links, and the tokens in them."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from privsdk._core import PrivsdkError
from privsdk._protocol import HOUR_SECONDS, Link
from privsdk_server._store.schema import participants, tokens, trail
from privsdk_server._store.secrets import derive_token, digest, new_id, new_token
from privsdk_server._store.trail import note
from privsdk_server._store.withdrawals import revoke_tokens, token_hashes
from privsdk_server._studies.days import DAY_SECONDS, date_of
from privsdk_server._studies.errors import Refusal
from privsdk_server._studies.models import is_stored_unsealed
from privsdk_server._studies.pseudonyms import match_pseudonym
from privsdk_server._studies.study import Study, find_study, lock_study

NEW_LINK = "new link"
"""A participant's `device_state` until the next upload."""
ENROLLED, _LINKED = "enrolled", "gave a new link"


@dataclass(frozen=True)
class Bearer:
    """Whom a valid token stands for."""

    participant: str
    study: Study
    consent: str
    withdrawn: bool
    enrolled_at: int
    started: bool
    """Whether any upload of theirs has arrived."""
    stopped: bool


def check_url(url: str) -> str:
    """Return `url` as a link will carry it, or refuse one that phones would."""
    try:
        return Link.check_server(url)
    except ValueError as error:
        raise PrivsdkError(f"--url {url}: {error}") from error


def enrol(connection: sa.Connection, study: Study, pseudonym: str) -> str:
    """Return the id of a new participant. The pseudonym is not checked."""
    participant = new_id()
    row = {"pseudonym": pseudonym, "enrolled_at": int(time.time()), "site": study.access.site}
    connection.execute(participants.insert().values(id=participant, study_id=study.id, **row))
    note(connection, study.id, ENROLLED, participant)
    return participant


def replace_links(connection: sa.Connection, study: Study, typed: Iterable[str], server: str) -> list[Link]:
    """Return a new link for each pseudonym, and end their earlier ones."""
    enrolled, links = enrolled_in(connection, study), {}
    for pseudonym in (match_pseudonym(text, enrolled) for text in typed):
        if pseudonym in links:
            raise PrivsdkError(f"{pseudonym} is in this list twice; give each person once")
        links[pseudonym] = replace_link(connection, study, enrolled[pseudonym], server)
    return list(links.values())


def replace_link(
    connection: sa.Connection, study: Study, participant: str, server: str, key: str | None = None
) -> Link:
    """With the same `key` again, the link stays as it is."""
    study = lock_study(connection, study)
    if link := issued_link(connection, study, participant, server, key):
        return link
    person = connection.execute(participants.select().filter_by(id=participant)).one()
    if person.stopped_at:
        raise Refusal(409, "closed", f"{person.pseudonym} has left the study for good; no link was changed")
    if study.is_over(person.enrolled_at):
        cause = "the study is closed" if study.closed_at else "their time in the study is over"
        raise Refusal(409, "closed", f"{cause}, so a new link could record nothing; no link was changed")
    revoke_tokens(connection, token_hashes(connection, participant))
    theirs = participants.update().filter_by(id=participant, withdrawn_at=None)
    connection.execute(theirs.values(device_state=NEW_LINK))
    note(connection, study.id, _LINKED, participant)
    return issue_link(connection, study, participant, server, key)


def link_in_words(connection: sa.Connection, bearer: Bearer) -> str:
    """For the trail. Whoever made a link can have kept it, so its holder need not be the participant."""
    theirs = trail.select().filter_by(study_id=bearer.study.id, participant_id=bearer.participant)
    latest = theirs.where(trail.c.action.in_((ENROLLED, _LINKED))).order_by(trail.c.number.desc()).limit(1)
    words = "with a link from before the trail began"
    if made := connection.execute(latest).first():
        words = f"with the link that {made.actor} made on {date_of(made.at // DAY_SECONDS)}"
    state = connection.scalar(sa.select(participants.c.device_state).filter_by(id=bearer.participant))
    return words if bearer.started and state != NEW_LINK else f"{words}, which had uploaded nothing"


def enrolled_in(connection: sa.Connection, study: Study) -> dict[str, str]:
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
        tokens.insert().values(
            hash=digest(token), participant_id=participant, consent=study.consent, issued_at=int(time.time())
        )
    )
    return _link(connection, study, participant, server, token, study.consent)


def issued_link(
    connection: sa.Connection, study: Study, participant: str, server: str, key: str | None
) -> Link | None:
    """Return the link that `key` gave this participant, if it gave one."""
    if not key or not (row := _issued(connection, participant, key)):
        return None
    if row.revoked_at is not None:
        raise Refusal(409, "replaced", "a link that this form gave has been revoked since; nothing changed")
    return _link(connection, study, participant, server, derive_token(key, participant), row.consent)


def is_issued(connection: sa.Connection, participant: str, key: str | None) -> bool:
    """Whether `key` gave this participant a link that still works."""
    return _issued(connection, participant, key, revoked_at=None) is not None


def _issued(connection: sa.Connection, participant: str, key: str | None, **also: None) -> sa.Row | None:
    token_hash = digest(derive_token(key or "", participant))
    return connection.execute(tokens.select().filter_by(hash=token_hash, **also)).first()


def _link(
    connection: sa.Connection, study: Study, participant: str, server: str, token: str, consent: str
) -> Link:
    budget = study.budget
    if study.days and study.epsilon and study.noisy_records:
        # No phone may spend more than the preview showed, whatever its calendar says.
        budget = round(study.epsilon * study.noisy_records, 3)
    return Link(
        server=server,
        study=study.id,
        participant=participant,
        model=study.model_name,
        hash=study.model_hash,
        period=None if study.epsilon is None else study.period_hours * HOUR_SECONDS,
        budget=budget,
        unsealed=not study.follows_change and is_stored_unsealed(connection, study.model_id),
        endpoints=study.endpoints or None,
        consent=consent,
        token=token,
        **study.model_dump(include={"name", "level", "listen", "every", "epsilon", "clip"}),
    )


def authenticate(connection: sa.Connection, token: str) -> Bearer:
    """Even a revoked token learns of its holder's withdrawal, so that an old phone clears itself."""
    theirs = participants.c["id", "study_id", "withdrawn_at", "enrolled_at", "heartbeat_at", "stopped_at"]
    row = connection.execute(
        sa.select(*theirs, tokens.c.consent, tokens.c.revoked_at)
        .join_from(tokens, participants)
        .where(tokens.c.hash == digest(token))
    ).first()
    if row is None or (row.revoked_at is not None and row.withdrawn_at is None):
        live = row and connection.scalar(tokens.select().filter_by(participant_id=row.id, revoked_at=None))
        way_out = "look for a newer link" if live else "ask the study for a new link"
        raise Refusal(
            401, "invalid_token", f"the token is unknown or revoked; {way_out}", replaced=bool(live)
        )
    study, withdrawn = find_study(connection, row.study_id, None), row.withdrawn_at is not None
    started, stopped = row.heartbeat_at is not None, row.stopped_at is not None
    return Bearer(row.id, study, row.consent, withdrawn, row.enrolled_at, started, stopped)
