"""The participant's usual voice in each task. It is a voiceprint, and nothing here is ever sent."""

from datetime import date, timedelta

from privsdk._change.baseline import Baseline
from privsdk._change.session import Session
from privsdk._core.database import Database
from privsdk._protocol.change import MAX_ORDER
from privsdk._protocol.description import StudyDescription, StudyTask
from privsdk._protocol.recorder import TaskStatus


class TaskBaselines:
    """A task is given by its name, and unprompted listening by None."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, task: str | None, sessions: int, measures_id: str) -> Baseline:
        """One that has not begun, or that other measures made, is new and `sessions` long."""
        baseline = self._stored(task)
        if not baseline or baseline.measures_id not in (None, measures_id):
            return Baseline(sessions)
        if not baseline.filled:
            baseline._stored.sessions = sessions
        return baseline

    def measures_id(self, task: str | None) -> str | None:
        return baseline.measures_id if (baseline := self._stored(task)) else None

    def take_back(self, task: str, baseline: Baseline, day: date) -> bool:
        """Return whether the task was last done on `day`. If that session ends `baseline`, take it out."""
        if self._column("last_day", task) != str(day):
            return False
        days = self._days(task, baseline)
        # Early releases kept only a task's last day, which for a full baseline may not be one of its own.
        if days[-1:] == [str(day)] and (not baseline.ready or len(days) == baseline.filled):
            baseline._stored.rows.pop()
            self._database.run("UPDATE baselines SET days = ? WHERE task = ?", " ".join(days[:-1]), task)
        return True

    def add(self, task: str | None, baseline: Baseline, session: Session, day: date, today: date) -> None:
        """Store the baseline, with the session in it if there is room and it has none of that day.

        The sessions of one day vary too little, and would make every later day look unusual.
        """
        days = self._days(task, baseline)
        if str(day) not in days and baseline.add(session):
            days.append(str(day))
        last_day = self._column("last_day", task)
        if not session.reason:
            last_day = str(max(day, self._credible_day(task, today) or day))
        row = task or "", baseline._to_json(), last_day, " ".join(days)
        self._database.run("REPLACE INTO baselines VALUES (?, ?, ?, ?)", *row)

    def next_order(self, day: date) -> int:
        """Count one more record for `day`, and return how many came before it."""
        before = self._database.value("SELECT records FROM days WHERE day = ?", day.isoformat()) or 0
        self._database.run("REPLACE INTO days VALUES (?, ?)", day.isoformat(), before + 1)
        return min(before, MAX_ORDER)

    def statuses(
        self, study: StudyDescription, measures_id: str, today: date, is_running: bool
    ) -> list[TaskStatus]:
        listens = study.listening or bool(self._column("baseline", None))
        tasks: list[StudyTask | None] = [*study.tasks, *[None] * listens]
        return [self._status(task, study, measures_id, today, is_running) for task in tasks]

    def _status(
        self, task: StudyTask | None, study: StudyDescription, measures_id: str, today: date, is_running: bool
    ) -> TaskStatus:
        name = task.name if task else None
        baseline, last_day = (
            self.get(name, study.baseline_sessions, measures_id),
            self._credible_day(name, today),
        )
        is_due = bool(task and is_running and not (last_day and (today - last_day).days < task.every_days))
        return TaskStatus(
            name, is_due, baseline.filled, baseline.sessions, self._column("last_day", name) or None
        )

    def _credible_day(self, task: str | None, today: date) -> date | None:
        """Return the last day, unless it is after tomorrow, which only a wrong clock explains.

        Tomorrow counts, so that a flight west over midnight does not make a finished task due again.
        """
        text = self._column("last_day", task)
        return date.fromisoformat(text) if text and text <= str(today + timedelta(1)) else None

    def _stored(self, task: str | None) -> Baseline | None:
        text = self._column("baseline", task)
        return Baseline._from_json(text, self._database.path) if text else None

    def _days(self, task: str | None, baseline: Baseline) -> list[str]:
        return self._column("days", task).split() if baseline.filled else []

    def _column(self, name: str, task: str | None) -> str:
        return self._database.value(f"SELECT {name} FROM baselines WHERE task = ?", task or "") or ""
