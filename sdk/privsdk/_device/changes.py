"""From a session's measures to the records of a study at the level change or measures."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from privsdk._change.baseline import Change
from privsdk._change.session import Session
from privsdk._core.errors import PrivsdkError
from privsdk._core.measures import MeasuresCard
from privsdk._device.baselines import Baselines
from privsdk._device.queue import Queue
from privsdk._device.sessions import Sessions
from privsdk._protocol.change import (
    NoisyChangeRecord,
    Progress,
    SessionRecord,
    noisy_change_record,
    round_distance,
)
from privsdk._protocol.description import StudyDescription
from privsdk._protocol.link import Link
from privsdk._protocol.record import Noise

_YEARS = range(2000, 2100)


def require_datable(day: date) -> None:
    if day.year not in _YEARS:
        raise PrivsdkError(f"a session cannot be dated {day}; check the date, or this device's clock")


@dataclass(frozen=True)
class Changes:
    """Call its methods inside a transaction. `start` is that of a period, in seconds since 1970."""

    link: Link
    card: MeasuresCard
    study: StudyDescription
    epsilon: float | None
    joining_id: str
    """Stands for all baselines in a record with noise. When each of them began depends on the audio."""
    today: date
    baselines: Baselines
    sessions: Sessions
    queue: Queue

    def note_recording(self, session: Session, task: str | None, start: int) -> bool:
        """Return whether it is new. The same audio gives the same values. An unusable one is always news."""
        # With noise only within a period, as one period's audio must not decide what another's record holds.
        digest = hashlib.sha256(repr((task, session.values, start if self.epsilon else 0)).encode()).digest()
        return session.reason is not None or self.sessions.note_recording(digest, start)

    def add(self, session: Session, task: str | None, day: date, start: int) -> None:
        """Fill the task's baseline, or else compare the session with it."""
        require_datable(day)
        baseline = self.baselines.get(task, self.study.baseline_sessions)
        change = baseline.compare(session) if baseline.ready and not session.reason else None
        self.baselines.add(task, baseline, session, day, self.today)
        if not self.epsilon:
            is_filling = not (change or session.reason)
            progress = Progress(filled=baseline.filled, needed=baseline.sessions) if is_filling else None
            fields = {"baseline": baseline.id, "task": task, "progress": progress, "reason": session.reason}
            self.queue.put(self._record(session, change, day, fields))
        elif change:
            self._keep(change, start)

    def noisy(self, start: int) -> NoisyChangeRecord:
        assert self.epsilon and self.link.clip
        means = []
        if kept := self.sessions.get(start, ""):
            sums, counts = kept.total.reshape(2, -1)
            means.append((sums / np.maximum(counts, 1)).tolist())
        return noisy_change_record(
            means,
            len(self.card.measures),
            Noise(epsilon=self.epsilon, clip=self.link.clip),
            model_id=self.card.id,
            model_hash=self.card.hash,
            baseline=self.joining_id,
            period_start=start,
            period_hours=self.link.period_hours,
        )

    def _keep(self, change: Change, start: int) -> None:
        """Add to the period's sum of each measure, and to the number of sessions that gave it."""
        values = [
            None if measure.sensitive and change.conditions_changed else change.values[measure.name]
            for measure in self.card.measures
        ]
        row = [value or 0 for value in values] + [value is not None for value in values]
        self.sessions.add(start, "", np.array([row], np.float64), "no speech")

    def _record(
        self, session: Session, change: Change | None, day: date, fields: dict[str, Any]
    ) -> SessionRecord:
        if change:
            fields = fields | {
                "change": self._rounded(change.values, ".3f"),
                "distance": round_distance(change.distance),
                "conditions_changed": change.conditions_changed,
            }
        # Without any speech there is no share, and a 0 would hide a rise.
        if session.others_share is not None and (session.others_share or not session.reason):
            fields = fields | {"others_percent": 10 * round(10 * session.others_share)}
        if self.link.level == "measures" and session.reason is None:
            fields = fields | {"measures": self._rounded(session.values, ".5g")}
        return SessionRecord(
            id=secrets.token_hex(16),
            model_id=self.card.id,
            model_hash=self.card.hash,
            level="measures" if self.link.level == "measures" else "change",
            day=day.isoformat(),
            order=self.baselines.next_order(day),
            **fields,
        )

    def _rounded(self, values: dict[str, float | None], spec: str) -> list[float | None]:
        return [
            None if values[name] is None else float(format(values[name], spec)) for name in self.card.names
        ]
