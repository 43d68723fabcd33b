"""The participant's usual voice in each task. It is a voiceprint, and nothing here is ever sent."""

from dataclasses import dataclass
from datetime import date

from privsdk._change.baseline import Baseline
from privsdk._core.records.change import MAX_ORDER
from privsdk._core.records.description import StudyDescription, StudyTask
from privsdk._device.store import Store


@dataclass(frozen=True)
class TaskStatus:
    name: str | None
    """None for unprompted listening."""
    due: bool
    filled: int
    needed: int
    last_day: str | None
    """Of a usable session."""


class Baselines:
    """A task is given by its name, and unprompted listening by None."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, task: str | None) -> Baseline | None:
        text = self._store.value("SELECT baseline FROM baselines WHERE task = ?", task or "")
        return Baseline._from_json(text, self._store.path) if text else None

    def put(self, task: str | None, baseline: Baseline, usable_on: date | None) -> None:
        last_day = max(self._last_day(task) or "", usable_on.isoformat() if usable_on else "")
        self._store.run("REPLACE INTO baselines VALUES (?, ?, ?)", task or "", baseline._to_json(), last_day)

    def next_order(self, day: date) -> int:
        """Count one more record for `day`, and return how many came before it."""
        before = self._store.value("SELECT records FROM days WHERE day = ?", day.isoformat()) or 0
        self._store.run("REPLACE INTO days VALUES (?, ?)", day.isoformat(), before + 1)
        return min(before, MAX_ORDER)

    def statuses(self, study: StudyDescription, today: date) -> list[TaskStatus]:
        listens = study.listening or self.get(None) is not None
        tasks: list[StudyTask | None] = [*study.tasks, *[None] * listens]
        return [self._status(task, study, today) for task in tasks]

    def clear(self) -> None:
        for table in ("baselines", "days"):
            self._store.run(f"DELETE FROM {table}")

    def _status(self, task: StudyTask | None, study: StudyDescription, today: date) -> TaskStatus:
        name = task.name if task else None
        baseline, last_day = self.get(name) or Baseline(study.baseline_sessions), self._last_day(name)
        # A last day that lies ahead was given by a wrong clock, and must not put a task off.
        is_done = task and last_day and 0 <= (today - date.fromisoformat(last_day)).days < task.every_days
        return TaskStatus(name, bool(task) and not is_done, baseline.filled, baseline.sessions, last_day)

    def _last_day(self, task: str | None) -> str | None:
        return self._store.value("SELECT last_day FROM baselines WHERE task = ?", task or "") or None
