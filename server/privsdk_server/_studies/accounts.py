"""Researchers, their passwords and their sign-ins."""

import threading
import time
from functools import cache

import sqlalchemy as sa
from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from privsdk._core import PrivsdkError, count
from privsdk_server._store.database import Database
from privsdk_server._store.decisions import end_grant
from privsdk_server._store.schema import members, researchers, sign_ins
from privsdk_server._store.secrets import digest, new_id, new_token
from privsdk_server._store.trail import OF_SERVER, Actor, note
from privsdk_server._studies.errors import Refusal
from privsdk_server._studies.rates import count_one, spend, take_count
from privsdk_server._studies.text import clean_label

SIGN_IN_SECONDS = 12 * 3600
SIGN_INS_PER_MINUTE = 10
WRONG_PASSWORD = "wrong_password"
_MIN_PASSWORD_CHARACTERS, MAX_PASSWORD_CHARACTERS = 12, 4000
# The OWASP minimum for Argon2id: 19 MiB and two passes.
_hasher = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
# Anyone can cause a hash by trying to sign in, so only one is computed at a time.
_hashing = threading.Lock()


def add_researcher(connection: sa.Connection, name: str, password: str) -> str:
    name, researcher = account_name(name), new_id()
    if _find(connection, name):
        raise PrivsdkError(f"{name}: this researcher exists; change the password with `admin set-password`")
    connection.execute(researchers.insert().values(id=researcher, name=name, password_hash=_hash(password)))
    note(connection, OF_SERVER, "added an account", "", name)
    return researcher


def find_researcher(connection: sa.Connection, name: str) -> str:
    row = _find(connection, account_name(name))
    if row is None:
        raise PrivsdkError(f"{name}: no such researcher; add one with `privsdk admin add-researcher`")
    return row.id


def any_researcher(connection: sa.Connection) -> bool:
    return connection.execute(sa.select(researchers.c.id).limit(1)).first() is not None


def set_password(connection: sa.Connection, name: str, password: str) -> None:
    """Also signs the researcher out everywhere."""
    researcher = find_researcher(connection, name)
    connection.execute(
        researchers.update().where(researchers.c.id == researcher).values(password_hash=_hash(password))
    )
    connection.execute(sign_ins.delete().where(sign_ins.c.researcher_id == researcher))
    _note_in_their_studies(connection, researcher, "set a password", account_name(name))


def remove_researcher(connection: sa.Connection, name: str) -> None:
    """Their studies stay, and can be shared with someone else."""
    researcher = find_researcher(connection, name)
    _note_in_their_studies(connection, researcher, "removed an account", account_name(name))
    for grant in connection.scalars(sa.select(members.c.grant_id).filter_by(researcher_id=researcher)).all():
        end_grant(connection, grant)
    take_count(connection, researcher)
    connection.execute(researchers.delete().filter_by(id=researcher))


def sign_in(database: Database, name: str, password: str) -> str:
    """Return a new token. Unknown names take as long as known ones, and get the same answers."""
    name = account_name(name)
    # Names share 4,096 rate counters, so that attempts with invented names cannot fill the table.
    spend(database, f"sign-in:{digest(name)[:3]}", SIGN_INS_PER_MINUTE, "attempts")
    with database.read() as connection:
        row = _find(connection, name)
    if not _matches(row.password_hash if row else _hash_of_nobody(), password) or row is None:
        raise Refusal(403, WRONG_PASSWORD, "wrong name or password")
    token, now = new_token(), int(time.time())
    with database.write(Actor(name, "page")) as connection:
        failures = take_count(connection, row.id)
        after = f"after {count(failures, 'wrong password')}" if failures else ""
        _note_in_their_studies(connection, row.id, "signed in", after)
        connection.execute(sign_ins.delete().where(sign_ins.c.expires_at <= now))
        connection.execute(
            sign_ins.insert().values(
                hash=digest(token), researcher_id=row.id, expires_at=now + SIGN_IN_SECONDS
            )
        )
    return token


def note_failure(database: Database, name: str) -> None:
    """Only the 1st, 10th, 100th and so on since the account's last sign-in get an entry, so none can flood.

    A name without an account gets none: anyone can invent more, and it may be a password in the wrong field.
    """
    with database.write(Actor("someone", "page")) as connection:
        if row := _find(connection, account_name(name)):
            failures = count_one(connection, row.id)
            if str(failures).rstrip("0") == "1":
                detail = f"as {row.name}; {count(failures, 'wrong password')} in a row"
                _note_in_their_studies(connection, row.id, "failed to sign in", detail)


def signed_in(connection: sa.Connection, token: str) -> sa.Row | None:
    """Return the `id` and `name` of the researcher who signed in with `token`."""
    return connection.execute(
        sa.select(researchers.c.id, researchers.c.name)
        .join(sign_ins)
        .where(sign_ins.c.hash == digest(token), sign_ins.c.expires_at > int(time.time()))
    ).first()


def sign_out(connection: sa.Connection, token: str) -> None:
    connection.execute(sign_ins.delete().where(sign_ins.c.hash == digest(token)))


def account_name(name: str) -> str:
    return clean_label(name.casefold(), "name")


def _note_in_their_studies(connection: sa.Connection, researcher: str, action: str, detail: str = "") -> None:
    theirs = connection.scalars(sa.select(members.c.study_id).filter_by(researcher_id=researcher))
    for study in (OF_SERVER, *theirs):
        note(connection, study, action, "", detail)


def _find(connection: sa.Connection, name: str) -> sa.Row | None:
    return connection.execute(researchers.select().where(researchers.c.name == name)).first()


def _hash(password: str) -> str:
    if len(password) > MAX_PASSWORD_CHARACTERS:
        raise PrivsdkError(f"password: give at most {MAX_PASSWORD_CHARACTERS} characters")
    if len(password) < _MIN_PASSWORD_CHARACTERS:
        raise PrivsdkError(f"password: give {_MIN_PASSWORD_CHARACTERS} characters or more")
    return _hasher.hash(password.encode(errors="replace"))


@cache
def _hash_of_nobody() -> str:
    return _hash(new_token())


def _matches(password_hash: str, password: str) -> bool:
    with _hashing:
        try:
            return _hasher.verify(password_hash, password.encode(errors="replace"))
        except VerifyMismatchError:
            return False
