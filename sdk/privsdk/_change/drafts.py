"""The measures so far of listening that is under way, so that a kill or a flat battery loses little."""

import json
import secrets
from dataclasses import asdict

from privsdk._change.session import Session
from privsdk._core.database import Database


class Drafts:
    """Call its methods inside a transaction. Times are in seconds since 1970."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def begin(self, began: float, until: float) -> str:
        """Return the id of the one draft from now on. `until` is when its day or its period ends."""
        self._database.run("DELETE FROM drafts")
        draft = secrets.token_hex(16)
        self._database.run("INSERT INTO drafts VALUES (?, ?, ?, NULL)", draft, began, until)
        return draft

    def save(self, draft: str, session: Session) -> bool:
        """Return False if the draft has been taken or deleted since."""
        text = json.dumps(asdict(session))
        self._database.run("UPDATE drafts SET session = ? WHERE id = ?", text, draft)
        return bool(self._database.value("SELECT changes()"))

    def take(self, moment: float) -> list[tuple[Session, float]]:
        """Remove the saved sessions that end by `moment`. Return each, and when it began."""
        which = "FROM drafts WHERE until <= ? AND session IS NOT NULL"
        rows = self._database.run(f"SELECT session, began {which}", moment)
        self._database.run(f"DELETE {which}", moment)
        return [(_parse(text), began) for text, began in rows]


def _parse(text: str) -> Session:
    fields = json.loads(text)
    return Session(**fields | {"warnings": tuple(fields["warnings"])})
