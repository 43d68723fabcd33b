"""One self-contained page: who changed, each person's measures over time, and how well they repeat."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from privsdk._change.change_table import wording
from privsdk._change.chart import Axis, Chart, Point, draw_chart
from privsdk._change.cohort import Cohort
from privsdk._change.episodes import QUIET_DAYS, Episode, find_episodes
from privsdk._change.student import student_t
from privsdk._change.trend import BUDGET_DAYS
from privsdk._change.verdicts import Course, Verdicts
from privsdk._change.wording import Wording
from privsdk._core.files import FileKind, atomic_write
from privsdk._tables.dates import describe_day

MAX_REPORT_ROWS = 50_000
REPORT = FileKind("a report of change", rb"\s*<!doctype html>.*<title>Change from each person")

# The plot's own units. The template puts the labels around it.
_WIDTH, _HEIGHT = 250, 80
# Closed shapes around a point. Some PDF readers draw nothing for a stroke of no length.
_DOT = "m-2.5 0a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0z"
_MARKS = {"baseline": _DOT, "session": _DOT, "conditions": _DOT, "lasting": "m-3.5-3.5h7v7h-7z"}


@dataclass(frozen=True)
class _Plot:
    title: str
    unit: str
    direction: int
    top: str
    bottom: str
    chart: Chart


@dataclass(frozen=True)
class _Episode:
    first: str
    last: str
    ongoing: bool
    wording: Wording
    up: list[str]
    down: list[str]
    earlier: list[str]
    """Measures that it named for a while, and not at its end."""


@dataclass(frozen=True)
class _Person:
    speaker: str
    task: str
    first: str
    last: str
    sessions: int
    judged: int
    unusual: int
    conditions_changed: int
    episodes: list[_Episode]
    plots: list[_Plot]

    @property
    def needs_attention(self) -> bool:
        return any(episode.ongoing and episode.wording.outlook != "better" for episode in self.episodes)


def write_report(path: Path, verdicts: Verdicts) -> None:
    import jinja2

    people = [_person(verdicts, course) for course in verdicts.courses]
    people.sort(key=lambda person: (not person.needs_attention, not person.episodes))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = _figure
    environment.filters["css_string"] = _css_string
    page = environment.get_template("report.html.jinja").render(
        people=people,
        sessions=verdicts.sessions,
        quiet_days=QUIET_DAYS,
        chance=verdicts.budget,
        budget_days=BUDGET_DAYS,
        repeatability=_repeatability_rows(verdicts),
        marks=_MARKS,
        width=_WIDTH,
        height=_HEIGHT,
    )
    with atomic_write(path) as temporary:
        temporary.write_text(page, "utf-8")


def repeatability(people: Iterable[list[float]]) -> tuple[int, float | None, float | None]:
    """Return how many people have two values or more, ICC(1,1), and the smallest change detectable at 95%."""
    groups = [np.array(values) for values in people if len(values) > 1]
    if not groups:
        return 0, None, None
    sizes, means = np.array([len(group) for group in groups]), np.array([group.mean() for group in groups])
    within = float(sum(group.var() * len(group) for group in groups) / (sizes - 1).sum())
    smallest = student_t(int((sizes - 1).sum())) * math.sqrt(2 * within)
    if len(groups) < 2:
        return 1, None, smallest
    between = sizes @ (means - np.average(means, weights=sizes)) ** 2 / (len(groups) - 1)
    size = (sizes.sum() - sizes @ sizes / sizes.sum()) / (len(groups) - 1)
    whole = between + (size - 1) * within
    return len(groups), float((between - within) / whole) if whole else None, smallest


def _repeatability_rows(verdicts: Verdicts) -> dict[str, list[tuple[object, ...]]]:
    cohort, baselines = verdicts.cohort, defaultdict(list)
    for course in verdicts.courses:
        baselines[_task_title(cohort, course)].append(cohort.values(course.baseline).T)
    rows: dict[str, list[tuple[object, ...]]] = defaultdict(list)
    for task, people in baselines.items():
        for column, name in enumerate(cohort.names):
            known = (person[column][np.isfinite(person[column])].tolist() for person in people)
            if (figures := repeatability(known))[0]:
                rows[task].append((*_title_and_unit(cohort, name), *figures))
    return rows


def _task_title(cohort: Cohort, course: Course) -> str:
    return f"{course.line.task} ({course.line.measures_id})" if len(cohort.cards) > 1 else course.line.task


def _title_and_unit(cohort: Cohort, name: str) -> tuple[str, str]:
    for card in cohort.cards.values():
        if name in card.names:
            return card.measure(name).title, card.measure(name).unit
    return cohort.table.titles[name], ""


def _person(verdicts: Verdicts, course: Course) -> _Person:
    cohort, line = verdicts.cohort, course.line
    episodes = find_episodes(
        (cohort.times[session].toordinal(), verdicts.lasting.get(session, {})) for session in course.compared
    )
    latest = episodes[-1].directions if episodes else {}
    plots = (_plot(verdicts, course, name, latest.get(name, 0)) for name in cohort.names)
    return _Person(
        speaker=line.speaker,
        task=_task_title(cohort, course),
        first=describe_day(cohort.times[line.sessions[0]].toordinal()),
        last=describe_day(cohort.times[line.sessions[-1]].toordinal()),
        sessions=len(line.sessions),
        judged=len(course.compared),
        unusual=int((verdicts.distances[course.compared] > 1).sum()),
        conditions_changed=int(verdicts.conditions_changed[course.compared].sum()),
        episodes=[_episode(cohort, episode) for episode in episodes],
        plots=sorted(filter(None, plots), key=lambda plot: not plot.direction),
    )


def _episode(cohort: Cohort, episode: Episode) -> _Episode:
    def titles(names: Iterable[str]) -> list[str]:
        return [_title_and_unit(cohort, name)[0] for name in dict.fromkeys(names)]

    directions = episode.directions
    return _Episode(
        first=describe_day(episode.first_day),
        last=describe_day(episode.last_day),
        ongoing=episode.ongoing,
        wording=wording(cohort, directions),
        up=titles(name for name, way in directions.items() if way > 0),
        down=titles(name for name, way in directions.items() if way < 0),
        earlier=titles(
            spell.name
            for spell in episode.spells
            if spell.name not in directions and spell.days >= QUIET_DAYS
        ),
    )


def _plot(verdicts: Verdicts, course: Course, name: str, direction: int) -> _Plot | None:
    cohort, sessions = verdicts.cohort, course.line.sessions
    shown = sessions[np.isfinite(cohort.columns[name][sessions])]
    if not (values := cohort.columns[name][shown].tolist()):
        return None
    ends = verdicts.bands[course][:, cohort.names.index(name)] if course in verdicts.bands else np.empty(0)
    title, unit = _title_and_unit(cohort, name)
    band = (ends.clip(0, 1) if unit == "share" else ends).tolist() if np.isfinite(ends).all() else []
    low, high = min(values + band), max(values + band)
    start = cohort.times[sessions[0]]
    days = cohort.times[sessions[-1]] - start
    points = [
        Point(
            (cohort.times[at] - start) / days * _WIDTH if days else _WIDTH / 2,
            value,
            _kind(verdicts, at, name),
        )
        for at, value in zip(shown.tolist(), values, strict=True)
    ]
    return _Plot(
        title=title,
        unit=unit,
        direction=direction,
        top=_figure(high),
        bottom=_figure(low),
        chart=draw_chart(points, band, Axis(low, high, _HEIGHT), _WIDTH, _MARKS),
    )


def _kind(verdicts: Verdicts, session: int, name: str) -> str:
    if math.isnan(verdicts.distances[session]):
        return "baseline"
    if name in verdicts.lasting.get(session, ()):
        return "lasting"
    return "conditions" if verdicts.conditions_changed[session] else "session"


def _css_string(text: str) -> str:
    return "".join(f"\\{ord(char):06x}" for char in text)


def _figure(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e6 else f"{value:.3g}"
