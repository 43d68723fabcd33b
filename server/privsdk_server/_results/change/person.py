"""A participant's lasting changes, adherence and state in a study with sessions."""

from collections.abc import Iterator
from functools import cached_property

from privsdk_server._results.adherence import Adherence, DaySet, task_adherence
from privsdk_server._results.change.summary import Summary, first_day
from privsdk_server._results.flags import Flag
from privsdk_server._results.person import FAULTS, GRACE_DAYS, Person
from privsdk_server._studies.days import WEEK_DAYS

_RECENT_DAYS = 28
# With weekly sessions, an end is only seen five weeks later.
_FADED_DAYS = 56


class SessionPerson(Person):
    @cached_property
    def summary(self) -> Summary:
        return Summary.model_validate_json(self.row.summary or "{}")

    @cached_property
    def flags(self) -> list[Flag]:
        """The concerns that were not seen to end or have just ended, the worse and the wider ones first."""
        recent = (
            one
            for one in self.summary.flags
            if one.is_concern
            and (
                one.ongoing
                or one.unfollowed
                or self.today - one.last_day <= (_FADED_DAYS if one.has_faded else WEEK_DAYS)
            )
        )
        return sorted(
            recent, key=lambda flag: (not flag.ongoing, flag.outlook == "neither", -len(flag.directions))
        )

    @cached_property
    def improvements(self) -> list[Flag]:
        """Those that go on, or were lately lost from sight. They ask for no call."""
        return [
            flag
            for flag in self.summary.flags
            if not flag.is_concern
            and (flag.ongoing or (flag.unfollowed and self.today - flag.last_day <= _RECENT_DAYS))
        ]

    @cached_property
    def open_flags(self) -> list[Flag]:
        seen = [flag for note in self.notes for flag in note.flags]
        return [flag for flag in self.flags if not flag.is_among(seen)]

    @cached_property
    def current_flags(self) -> list[Flag]:
        """The open ones, and then the acknowledged ones that go on or were lately lost from sight."""
        return self.open_flags + [
            flag
            for flag in self.flags
            if flag not in self.open_flags
            and (flag.ongoing or (flag.unfollowed and self.today - flag.last_day <= _RECENT_DAYS))
        ]

    @cached_property
    def days(self) -> range:
        """The day of enrolment counts if it was used, and so do the days of sessions that lead up to it."""
        return range(
            first_day(self._done_before(self.enrolled_day + 1), self.enrolled_day, self.study),
            min(self._end, self.today),
        )

    def adherence(self, *, recent: bool = False) -> Adherence:
        return sum((self.adherence_to(task, recent=recent) for task in self.study.schedule), Adherence())

    def adherence_to(self, task: str, *, recent: bool = False) -> Adherence:
        """A task that was added later is due from then on."""
        asked = range(max(self.days.start, self.study.asked_from(task)), self.days.stop)
        since = self.days.stop - _RECENT_DAYS if recent else None
        return task_adherence(self._days_done(task), self.study.schedule[task], asked, since)

    @cached_property
    def last_day(self) -> int | None:
        """That of the latest usable session. One day ahead may be a time zone, and more is a wrong clock."""
        return max(map(self._last_done, self.summary.tasks), default=0) or None

    @property
    def is_changed(self) -> bool:
        return any(flag.ongoing and flag.is_concern for flag in self.summary.flags)

    @property
    def has_wrong_clock(self) -> bool:
        return any(task.last_day > self.today + 1 for task in self.summary.tasks.values())

    @cached_property
    def early_days(self) -> list[int]:
        """Those with a session that lie long before enrolment, and count for nothing."""
        return sorted(set(self._done_before(self.days.start)))

    @cached_property
    def dropped_tasks(self) -> list[str]:
        """Those that are more than a week late."""
        late = []
        for task, every in self.study.schedule.items():
            due = max(self._last_done(task) + every, self.days.start, self.study.asked_from(task))
            if due + WEEK_DAYS < self.today:
                late.append(task)
        return late

    def _done_before(self, stop: int) -> Iterator[int]:
        return (day for task in self.summary.tasks.values() for day in task.days.before(stop))

    @property
    def _span(self) -> tuple[int, int]:
        """Days long before enrolment are charted only if there are no others."""
        early = self.early_days
        return (early[0], early[-1]) if early and early[-1] == self.last_day else super()._span

    @property
    def _first_counted_day(self) -> int:
        return self.days.start

    def _days_done(self, task: str) -> DaySet:
        return self.summary.tasks[task].days if task in self.summary.tasks else DaySet()

    def _last_done(self, task: str) -> int:
        return next(self._days_done(task).before(self.today + 2), 0)

    def _state_of_records(self) -> str:
        """A browser sends nothing between tasks, so silence counts only once a task is overdue."""
        overdue_before = self.today - min(self.study.schedule.values()) - GRACE_DAYS
        if (self.last_day or self.enrolled_day) >= overdue_before:
            return "tasks dropped" if self.dropped_tasks else "active"
        last = max(self.summary.tasks.values(), key=lambda task: task.last_day, default=None)
        if last and last.last_reason and last.last_day >= overdue_before:
            return FAULTS.get(last.last_reason, "unusable recordings")
        return "stopped" if self._is_silent else "heartbeats only"
