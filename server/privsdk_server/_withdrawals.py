"""Withdrawing and revoking, in a way that outlives the database.

Each act first leaves an empty file in a folder, named by a random id or a token's hash. Replaying the folder
repeats every act on a database that came from an older backup. Empty files cannot be half written, and the
folders of several machines merge by copying.
"""

import os
import re
import time
from pathlib import Path

import sqlalchemy as sa

from privsdk._core.errors import PrivsdkError
from privsdk_server._database import Database
from privsdk_server._schema import participants, rates, records, tokens

_MARK = re.compile(r"v(\d+)-([a-z]+)-([0-9a-f]+)")
# Without it, a wrong folder would pass for one in which nobody has withdrawn.
_SIGN = "KEEP-THIS-FOLDER"


class Withdrawals:
    def __init__(self, database: Database, folder: Path) -> None:
        self._database = database
        self._folder = folder

    def withdraw(self, participant: str) -> None:
        """Delete the participant's records and pseudonym. Their tokens stay, to be told so."""
        self._mark("participant", {participant})
        self._erase({participant})

    def revoke(self, participant: str) -> None:
        """End all the participant's tokens, and keep their records."""
        with self._database.read() as connection:
            hashes = set(
                connection.scalars(sa.select(tokens.c.hash).where(tokens.c.participant_id == participant))
            )
        self._mark("token", hashes)
        self._revoke(hashes)

    def replay(self) -> int:
        """Repeat what the database lacks, and return how many participants that withdrew."""
        marks = self._read()
        with self._database.read() as connection:
            active = sa.select(participants.c.id).where(participants.c.withdrawn_at.is_(None))
            revived = marks["participant"] & set(connection.scalars(active))
            valid = sa.select(tokens.c.hash).where(tokens.c.revoked_at.is_(None))
            revived_tokens = marks["token"] & set(connection.scalars(valid))
        self._erase(revived)
        self._revoke(revived_tokens)
        return len(revived)

    def complete_folder(self) -> None:
        """Create the folder, and add the acts that only the database knows, such as another machine's."""
        with self._database.read() as connection:
            withdrawn = sa.select(participants.c.id).where(participants.c.withdrawn_at.is_not(None))
            self._mark("participant", set(connection.scalars(withdrawn)))
            revoked = sa.select(tokens.c.hash).where(tokens.c.revoked_at.is_not(None))
            self._mark("token", set(connection.scalars(revoked)))

    def _erase(self, withdrawn: set[str]) -> None:
        for participant in withdrawn:
            with self._database.write() as connection:
                # The update comes first: its row lock waits for an upload in progress, and stops the next.
                connection.execute(
                    participants.update()
                    .where(participants.c.id == participant, participants.c.withdrawn_at.is_(None))
                    .values(withdrawn_at=int(time.time()), pseudonym=None, heartbeat_at=None)
                )
                connection.execute(records.delete().where(records.c.participant_id == participant))
                connection.execute(rates.delete().where(rates.c.key == participant))
        if withdrawn:
            self._database.checkpoint()

    def _revoke(self, hashes: set[str]) -> None:
        with self._database.write() as connection:
            for token_hash in hashes:
                connection.execute(
                    tokens.update()
                    .where(tokens.c.hash == token_hash, tokens.c.revoked_at.is_(None))
                    .values(revoked_at=int(time.time()))
                )

    def _mark(self, kind: str, names: set[str]) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            for name in [_SIGN, *(f"v1-{kind}-{name}" for name in names)]:
                (self._folder / name).touch()
            if os.name == "posix":
                descriptor = os.open(self._folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
        except OSError as error:
            raise self._refusal("write", error) from error

    def _read(self) -> dict[str, set[str]]:
        try:
            names = [path.name for path in self._folder.iterdir()]
        except OSError as error:
            raise self._refusal("read", error) from error
        if _SIGN not in names:
            raise PrivsdkError(
                f"{self._folder}: is not a server's folder of withdrawals; check --withdrawals"
            )
        marks: dict[str, set[str]] = {"participant": set(), "token": set()}
        for match in filter(None, map(_MARK.match, names)):
            version, kind, name = match.groups()
            if version != "1" or kind not in marks:
                raise PrivsdkError(f"{self._folder / match.string}: is from a newer release; upgrade privsdk")
            marks[kind].add(name)
        return marks

    def _refusal(self, verb: str, error: OSError) -> PrivsdkError:
        return PrivsdkError(
            f"{self._folder}: cannot {verb} this folder ({error.strerror}); check --withdrawals"
        )


def default_folder(database: Database) -> Path:
    return Path(f"{database.file or 'privsdk'}.withdrawals")
