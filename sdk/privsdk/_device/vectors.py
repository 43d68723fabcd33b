"""From an extractor's features to the records of a study at the level ordered, unordered or pooled."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from privsdk._core.card import Card
from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Features, Meta
from privsdk._core.model import describe_model
from privsdk._device.queue import Queue
from privsdk._device.sessions import Session, Sessions
from privsdk._protocol import coding
from privsdk._protocol.levels import RecordMaker, default_clip, require_sealing
from privsdk._protocol.link import Link
from privsdk._protocol.record import Level, Noise, Record

# A session that holds this many values becomes a record early. At rank 1 that is more than a day of speech.
_MAX_SESSION_VALUES = 600_000
# Of a longer file, an unordered record is drawn from evenly spaced windows.
_MAX_FILE_VALUES = 6_000_000


@dataclass(frozen=True)
class Vectors:
    """Call its methods inside a transaction. `start` is that of a period, in seconds since 1970."""

    link: Link
    level: Level
    card: Card
    epsilon: float | None
    sessions: Sessions
    queue: Queue

    def add(self, features: Features, task: str | None, start: int) -> None:
        self._admit(features.meta)
        self._release_if_large(self._keep(features, task, start))

    def add_recording(
        self, meta: Meta, blocks: Iterable[Features], name: str, task: str | None, start: int
    ) -> bool:
        """Return whether the recording is new. If not, the caller undoes this."""
        self._admit(meta)
        step = 1
        if self.level == "unordered" and not self.epsilon:
            step = math.ceil(meta.windows * coding.width(self.card) / _MAX_FILE_VALUES) or 1
        if step > 1 and (earlier := self.sessions.get(start, task or "")):
            # Its windows were all kept, and would outweigh these.
            self.release(earlier)
        # Silence on another day, or in another task, is news.
        digest = hashlib.sha256(f"{name} {meta.windows or (start, task)}".encode())
        session = None
        for block in blocks:
            digest.update(block.vectors.tobytes() + block.starts.tobytes())
            if session and self.level == "ordered":
                self._release_if_large(session)
            session = self._keep(block, task, start, step)
        if session:
            self._release_if_large(session)
        return self.sessions.note_recording(digest.digest(), start)

    def release(self, session: Session) -> int:
        """Queue the session's records, and return how many."""
        maker = self._maker(session.period_start, session.task)
        if not session.windows:
            records = [maker.missing(self.level, session.reason)]
        elif self.level == "pooled":
            records = [maker.pooled(session.total, session.windows)]
        else:
            rows, starts = self.sessions.windows(session)
            records = (
                maker.ordered(rows, starts)
                if self.level == "ordered"
                else [maker.unordered(rows, session.windows)]
            )
        for record in records:
            self.queue.put(record)
        self.sessions.remove(session)
        return len(records)

    def noisy(self, start: int) -> Record:
        assert self.epsilon
        noise = Noise(epsilon=self.epsilon, clip=self.link.clip or default_clip(require_sealing(self.card)))
        session = self.sessions.get(start, "") or Session(start, "", 0, np.zeros(0), "no speech")
        return self._maker(start, "").noisy(session.total, session.windows, noise)

    def _admit(self, meta: Meta) -> None:
        if (meta.model_id, meta.model_hash) != (self.card.id, self.card.hash):
            raise PrivsdkError(
                f"made by the model {describe_model(meta.model_id, meta.model_hash)}, and the study uses "
                f"{describe_model(self.card.id, self.card.hash)}; extract with that one"
            )
        if meta.settings.vad != "auto":
            raise PrivsdkError("speech detection was off, and a record holds speech only; use --vad auto")

    def _keep(self, features: Features, task: str | None, start: int, step: int = 1) -> Session:
        rows = coding.to_rows(features.vectors, self.card)
        if self.epsilon:
            return self.sessions.add(start, "", rows, "no speech")
        session = self.sessions.add(start, task or "", rows, features.meta.reason or "no speech")
        if self.level != "pooled" and len(rows):
            maker, waiting = self._maker(start, ""), self.sessions.before(math.inf)
            self.queue.require_room(sum(maker.most_bytes(self.level, each.windows) for each in waiting))
            self.sessions.keep_windows(session, rows[::step], features.starts[::step])
        return session

    def _release_if_large(self, session: Session) -> None:
        keeps_windows = not self.epsilon and self.level != "pooled"
        if keeps_windows and session.windows * len(session.total) >= _MAX_SESSION_VALUES:
            self.release(session)

    def _maker(self, period_start: int, task: str) -> RecordMaker:
        return RecordMaker(self.card, period_start, self.link.period_hours, task or None)
