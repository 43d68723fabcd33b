"""Records that wait for the server, as the very bytes that are sent, so a retry resends the same noise."""

from collections.abc import Iterable, Mapping

from privsdk._core.database import Database
from privsdk._core.errors import PrivsdkError
from privsdk._protocol.change import ChangeRecord
from privsdk._protocol.record import Record


class QueueFull(PrivsdkError):
    """Nothing new is taken until there is room. Nothing old is dropped."""


class Queue:
    """First in, first out. A rejected record stays, and takes room, until it is retried or discarded."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def size_bytes(self) -> int:
        return self._database.value("SELECT bytes FROM queue_size")

    @property
    def max_bytes(self) -> int:
        return self._database.value("SELECT max_bytes FROM queue_size")

    @max_bytes.setter
    def max_bytes(self, limit: int) -> None:
        self._database.run("UPDATE queue_size SET max_bytes = ?", limit)

    @property
    def is_full(self) -> bool:
        return self.size_bytes >= self.max_bytes

    def require_room(self, more_bytes: int = 0) -> None:
        if self.is_full:
            way_out = "privsdk upload" if self.ids() else "privsdk study rejected"
            raise QueueFull(f"the queue is full ({self.size_bytes / 1e6:.3g} MB); run `{way_out}`")
        if self.size_bytes + more_bytes > self.max_bytes:
            raise QueueFull(
                f"the queue would be full, at its limit of {self.max_bytes / 1e6:g} MB; run "
                "`privsdk upload`, queue less at once, or enrol again with a larger --max-queue-mb"
            )

    def put(self, record: Record | ChangeRecord) -> None:
        insert = "INSERT OR IGNORE INTO queue (id, record) VALUES (?, ?)"
        self._database.run(insert, record.id, record.to_json().encode())

    def ids(self) -> list[str]:
        rows = self._database.run("SELECT id FROM queue WHERE rejection IS NULL ORDER BY position")
        return [record_id for (record_id,) in rows]

    def batch(self, max_records: int, max_bytes: int) -> dict[str, bytes]:
        """Return the oldest records by id: one at least, if there is any."""
        select = "SELECT id, length(record) FROM queue WHERE rejection IS NULL ORDER BY position LIMIT ?"
        records, used = {}, 0
        with self._database.transaction():
            for record_id, size in self._database.run(select, max_records):
                if used >= max_bytes:
                    break
                records[record_id] = self._database.value("SELECT record FROM queue WHERE id = ?", record_id)
                used += size
        return records

    def remove(self, ids: Iterable[str]) -> None:
        with self._database.transaction():
            for record_id in ids:
                self._database.run("DELETE FROM queue WHERE id = ?", record_id)

    def set_aside(self, causes: Mapping[str, str]) -> None:
        with self._database.transaction():
            for record_id, cause in causes.items():
                self._database.run("UPDATE queue SET rejection = ? WHERE id = ?", cause, record_id)

    def rejected(self) -> dict[str, str]:
        select = "SELECT id, rejection FROM queue WHERE rejection IS NOT NULL ORDER BY position"
        return dict(self._database.run(select))

    def retry_rejected(self) -> None:
        self._database.run("UPDATE queue SET rejection = NULL WHERE rejection IS NOT NULL")
