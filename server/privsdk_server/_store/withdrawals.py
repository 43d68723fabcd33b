"""Withdrawing and revoking, in a way that outlives the database.

Each act first leaves an empty file in a folder, named by a random id or a hash. Replaying the folder
repeats every act on a database that came from an older backup. Empty files cannot be half written, and the
folders of several machines merge by copying. The folder also keeps `decisions` and the `trail_copy`.

A wrong folder would pass for one in which nobody has withdrawn. So a database and its folder share a random
id from the first start on, and neither is used without the other.
"""

import hmac
import logging
import os
import re
import sys
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa

from privsdk._core import PrivsdkError
from privsdk._tables import twin_key
from privsdk_server._store import decisions, trail_copy
from privsdk_server._store.database import Database, upsert
from privsdk_server._store.schema import (
    KEPT_AT_WITHDRAWAL,
    PERSONAL_TABLES,
    consent_forms,
    members,
    models,
    participants,
    rates,
    studies,
    tokens,
    withdrawal_folder,
    withdrawn_pseudonyms,
)
from privsdk_server._store.secrets import new_id
from privsdk_server._store.trail import SERVER, Actor, note

_MARK = re.compile(r"v(\d+)-([a-z]+)-([0-9a-f]+)")
_SIGN = "KEEP-THIS-FOLDER"
_OWNER = "OF-DATABASE-"
# Marks by which a backup or copy from before the shared id can still recognise its folder.
_STUDY = "OF-STUDY-"
_IF_LOST = "if the folder is lost, run `privsdk admin new-withdrawals`"
_KINDS = "participant", "pseudonym", "token", "study", *decisions.KINDS
_DAY_SECONDS = 86_400
_log = logging.getLogger("privsdk")


class Withdrawals:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self.folder = folder

    def withdraw(self, participant: str, by: Actor = SERVER, how: str = "") -> None:
        """Delete all that is known of the participant. Their tokens stay, so that a phone can be told."""
        self.check()
        with self._database.read() as connection:
            self._mark("pseudonym", _pseudonym_marks(connection, participant))
        self._mark("participant", {participant})
        self._erase(participant, by, f"their data is deleted {how}".rstrip())
        self._database.scrub()

    def delete_study(self, study: str, by: Actor = SERVER, why: str = "") -> None:
        """Delete the study with all its participants, whose tokens become unknown."""
        self.check()
        self._mark("study", {study})
        self._erase_study(study, by, why)
        self._database.scrub()

    def delete_expired(self) -> int:
        """Delete the studies whose date has come, and return how many."""
        if not self._expired():
            return 0
        # This database may be an older copy, whose date has been put off since.
        self.check()
        with self._database.write() as connection:
            decisions.repeat(connection, self._read())
        for study in (expired := self._expired()):
            self.delete_study(study, SERVER, "its date had come")
        return len(expired)

    def revoke(self, study: str, participant: str, by: Actor) -> None:
        """End all the participant's tokens, and keep their records."""
        self.check()
        with self._database.read() as connection:
            hashes = token_hashes(connection, participant)
        self._mark("token", hashes)
        with self._database.write(by) as connection:
            revoke_tokens(connection, hashes)
            note(connection, study, "revoked the link", participant)

    def replay(self, *, is_restore: bool = False) -> int:
        """Repeat what the database lacks, and return how many participants that withdrew."""
        self.check()
        marks = self._read()
        self.put_back_trail(is_restore=is_restore)
        with self._database.read() as connection:
            deleted = marks["study"] & set(connection.scalars(sa.select(studies.c.id)))
        for study in deleted:
            self._erase_study(study, SERVER, decisions.REPEATED)
        with self._database.read() as connection:
            active = sa.select(participants.c.id).where(participants.c.withdrawn_at.is_(None))
            revived = marks["participant"] & set(connection.scalars(active))
            valid = sa.select(tokens.c.hash).where(tokens.c.revoked_at.is_(None))
            revived_tokens = marks["token"] & set(connection.scalars(valid))
        for participant in revived:
            self._erase(participant, SERVER, decisions.REPEATED)
        with self._database.write() as connection:
            revoke_tokens(connection, revived_tokens)
            _remember_pseudonyms(connection, marks["pseudonym"])
            decisions.repeat(connection, marks)
        self.delete_expired()
        return len(revived)

    def put_back_trail(self, *, is_restore: bool = False) -> None:
        try:
            trail_copy.put_back(self._database, self.folder, is_restore=is_restore)
        except OSError as error:
            raise self._refusal("read", error) from error

    def copy_trail(self, of_studies: Collection[str] | None = None) -> None:
        """A failure stops nothing: the entries are committed, and the next call copies them."""
        try:
            self.check()
            if _holds(self.folder, _SIGN):
                trail_copy.update(self._database, self.folder, of_studies)
        except (PrivsdkError, OSError, sa.exc.SQLAlchemyError) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            _log.error("cannot copy the trail to the folder of withdrawals (%s)", cause)

    def check(self) -> None:
        """Refuse a folder that is not the database's own, such as a mistyped or an unmounted one."""
        own = own_folder(self._database)
        if own and not _holds(self.folder, _OWNER + own.id):
            found = "is not this database's" if os.path.exists(self.folder) else "there is no such"  # noqa: PTH110
            raise PrivsdkError(
                f"{self.folder}: {found} folder of withdrawals; it was last at {own.path}, "
                f"so check --withdrawals, or {_IF_LOST}"
            )
        if not own and self._is_anothers():
            raise PrivsdkError(
                f"{self.folder}: is another database's folder of withdrawals; check --withdrawals, "
                f"or {_IF_LOST}"
            )

    def adopt(self, *, for_database: Database | None = None) -> None:
        """Make the folder the database's own, or that of the database into which it is being restored."""
        with self._database.write() as connection:
            self._database.lock(connection)
            key = connection.scalar(sa.select(withdrawal_folder.c.id)) or new_id()
            known = connection.scalars(sa.select(studies.c.id))
            self._touch([_OWNER + key, *(_STUDY + study for study in known)])
            connection.execute(withdrawal_folder.delete())
            place = {"path": self.folder.absolute(), "database": (for_database or self._database).identity}
            connection.execute(
                withdrawal_folder.insert().values(id=key, **{name: _text(at) for name, at in place.items()})
            )

    def complete_folder(self) -> None:
        """Add the acts that only the database knows, such as another machine's."""
        with self._database.read() as connection:
            withdrawn = sa.select(participants.c.id).where(participants.c.withdrawn_at.is_not(None))
            self._mark("participant", set(connection.scalars(withdrawn)))
            revoked = sa.select(tokens.c.hash).where(tokens.c.revoked_at.is_not(None))
            self._mark("token", set(connection.scalars(revoked)))
            remembered = connection.execute(withdrawn_pseudonyms.select())
            self._mark("pseudonym", {row.study_id + row.hash for row in remembered})
            for kind, names in decisions.marks_of(connection).items():
                self._mark(kind, names)
        self.copy_trail()

    def _expired(self) -> list[str]:
        due = sa.select(studies.c.id).where(studies.c.delete_on <= int(time.time()) // _DAY_SECONDS)
        with self._database.read() as connection:
            return list(connection.scalars(due))

    def _is_anothers(self) -> bool:
        """Whether some database owns the folder, and it names nothing of this one, which has been served."""
        if not _holds(self.folder, _SIGN) or not _was_served(self._database):
            return False
        named = {path.name.rpartition("-")[2] for path in self.folder.glob("*")}
        with self._database.read() as connection:
            ours = connection.scalars(sa.select(studies.c.id).union(sa.select(participants.c.id))).all()
        return any(self.folder.glob(f"{_OWNER}*")) and named.isdisjoint(ours)

    def _erase(self, participant: str, by: Actor, detail: str) -> None:
        with self._database.erasing(by) as connection:
            active = sa.select(participants.c.study_id).filter_by(id=participant, withdrawn_at=None)
            if study := connection.scalar(active.with_for_update(key_share=True)):
                note(connection, study, "withdrew", participant, detail)
            _remember_pseudonyms(connection, _pseudonym_marks(connection, participant))
            _erase_people(connection, participants.c.id == participant)

    def _erase_study(self, study: str, by: Actor, why: str) -> None:
        with self._database.erasing(by) as connection:
            model = connection.scalar(sa.select(studies.c.model_id).filter_by(id=study).with_for_update())
            if model:
                note(connection, study, "deleted the study", "", why)
            _erase_people(connection, participants.c.study_id == study)
            people = sa.select(participants.c.id).filter_by(study_id=study)
            connection.execute(tokens.delete().where(tokens.c.participant_id.in_(people)))
            for table in (participants, members, withdrawn_pseudonyms, consent_forms):
                connection.execute(table.delete().filter_by(study_id=study))
            connection.execute(studies.delete().filter_by(id=study))
            connection.execute(models.delete().filter_by(id=model))

    def _mark(self, kind: str, names: set[str]) -> None:
        self._touch([f"v1-{kind}-{name}" for name in names])

    def _touch(self, names: list[str]) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            for name in [_SIGN, *names]:
                if not _holds(self.folder, name):
                    (self.folder / name).touch()
            _sync(self.folder)
        except OSError as error:
            raise self._refusal("write", error) from error

    def _read(self) -> dict[str, set[str]]:
        try:
            names = [path.name for path in self.folder.iterdir()]
        except OSError as error:
            raise self._refusal("read", error) from error
        if _SIGN not in names:
            raise PrivsdkError(f"{self.folder}: is not a server's folder of withdrawals; check --withdrawals")
        marks: dict[str, set[str]] = {kind: set() for kind in _KINDS}
        for match in filter(None, map(_MARK.match, names)):
            version, kind, name = match.groups()
            if version != "1" or kind not in marks:
                raise PrivsdkError(f"{self.folder / match.string}: is from a newer release; upgrade privsdk")
            marks[kind].add(name)
        return marks

    def _refusal(self, verb: str, error: OSError) -> PrivsdkError:
        return PrivsdkError(
            f"{self.folder}: cannot {verb} this folder ({error.strerror}); check --withdrawals"
        )


def own_folder(database: Database) -> sa.Row | None:
    """Return the `id`, last `path` and last `database`, or None before the first start of this version."""
    with database.read() as connection:
        return connection.execute(withdrawal_folder.select()).first()


def find_withdrawals(database: Database, given: Path | None) -> Withdrawals:
    """Return the checked folder: the one given, or else the one last used, or else the default.

    A copy is never sent to the original's folder unasked: a trial withdrawal there would delete real data.
    """
    own, folder = own_folder(database), given or Path(f"{database.file or 'privsdk'}.withdrawals")
    if own and not given and own.database == _text(database.identity):
        folder = Path(own.path) if _holds(Path(own.path), _OWNER + own.id) else folder
    withdrawals = Withdrawals(database, folder)
    withdrawals.check()
    if given and is_new_for_used_database(database, folder):
        raise PrivsdkError(
            f"{folder}: is not a server's folder of withdrawals, and this database has been served before; "
            f"check --withdrawals, or {_IF_LOST}"
        )
    return withdrawals


def is_new_for_used_database(database: Database, folder: Path) -> bool:
    """Whether phones have used the database, while no server has used the folder."""
    return not _holds(folder, _SIGN) and _was_served(database)


def pseudonym_hash(study: str, model_key: str, pseudonym: str) -> str:
    """Return what is kept of someone who withdrew, so that the same table cannot enrol them again.

    Pseudonyms are easy to guess. The key of the study's model is random and only in the database, so the
    folder alone gives none away.
    """
    return hmac.new(model_key.encode(), f"{study} {twin_key(pseudonym)}".encode(), "sha256").hexdigest()


def _pseudonym_marks(connection: sa.Connection, participant: str) -> set[str]:
    """A mark is the study's id and then the hash. Someone who has withdrawn already gives none."""
    query = sa.select(studies.c.id, studies.c.model_id, participants.c.pseudonym).join(participants)
    rows = connection.execute(query.where(participants.c.id == participant))
    return {row.id + pseudonym_hash(*row) for row in rows if row.pseudonym}


def _remember_pseudonyms(connection: sa.Connection, marks: set[str]) -> None:
    known = set(connection.scalars(sa.select(studies.c.id)))
    if rows := [{"study_id": mark[:32], "hash": mark[32:]} for mark in marks if mark[:32] in known]:
        connection.execute(upsert(connection, withdrawn_pseudonyms).on_conflict_do_nothing(), rows)


def token_hashes(connection: sa.Connection, participant: str) -> set[str]:
    return set(connection.scalars(sa.select(tokens.c.hash).where(tokens.c.participant_id == participant)))


def revoke_tokens(connection: sa.Connection, hashes: Collection[str]) -> None:
    """Only in the database. `Withdrawals.complete_folder` makes it outlive a restore."""
    for token_hash in hashes:
        connection.execute(
            tokens.update()
            .where(tokens.c.hash == token_hash, tokens.c.revoked_at.is_(None))
            .values(revoked_at=int(time.time()))
        )


def _erase_people(connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
    # The update comes first: its row lock waits for an upload in progress, and stops the next.
    emptied = {column.name: None for column in participants.c if column.name not in KEPT_AT_WITHDRAWAL}
    active = participants.update().where(which, participants.c.withdrawn_at.is_(None))
    connection.execute(active.values(withdrawn_at=int(time.time()), **emptied))
    people = sa.select(participants.c.id).where(which)
    for table in PERSONAL_TABLES:
        connection.execute(table.delete().where(table.c.participant_id.in_(people)))
    connection.execute(rates.delete().where(rates.c.key.in_(people)))


def _was_served(database: Database) -> bool:
    used = participants.c.heartbeat_at.is_not(None) | participants.c.withdrawn_at.is_not(None)
    with database.read() as connection:
        return connection.execute(sa.select(participants.c.id).where(used).limit(1)).first() is not None


def _sync(folder: Path) -> None:
    if os.name != "posix":
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
        if sys.platform == "darwin":
            import fcntl

            # There, fsync leaves the write in the drive's cache. A network share may offer nothing more.
            with suppress(OSError):
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
    finally:
        os.close(descriptor)


def _holds(folder: Path, name: str) -> bool:
    return os.path.exists(folder / name)  # noqa: PTH110 - Path.exists raises on a name that is too long


def _text(place: object) -> str:
    """A file's name need not be valid Unicode, and a database's text must."""
    return str(place).encode(errors="replace").decode()
