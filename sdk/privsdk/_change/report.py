"""One self-contained page: who changed, each person's measures over time, and how well they repeat."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from privsdk._change.change_table import Cohort, Visit
from privsdk._change.chart import Chart, Point, Scale, draw_chart
from privsdk._change.episodes import QUIET_DAYS, Episode, find_episodes
from privsdk._change.student import student_t
from privsdk._core.files import FileKind, atomic_write
from privsdk._core.measures import FALSE_LASTING_SHARE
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
    def has_ongoing(self) -> bool:
        return any(episode.ongoing for episode in self.episodes)


def write_report(path: Path, cohort: Cohort, sessions: int) -> None:
    import jinja2

    people = [_person(cohort, *key, visits) for key, visits in cohort.by_person().items()]
    people.sort(key=lambda person: (not person.has_ongoing, not person.episodes))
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
        sessions=sessions,
        quiet_days=QUIET_DAYS,
        chance=FALSE_LASTING_SHARE,
        repeatability=_repeatability_rows(cohort),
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


def _repeatability_rows(cohort: Cohort) -> dict[str, list[tuple[object, ...]]]:
    baselines = defaultdict(list)
    for (_, task), visits in cohort.by_person().items():
        baselines[task].append([visit.values for visit in visits if visit.in_baseline])
    rows: dict[str, list[tuple[object, ...]]] = defaultdict(list)
    for task, people in baselines.items():
        for column, name in enumerate(cohort.names):
            known = (
                [value for values in person if (value := values[column]) is not None] for person in people
            )
            if (figures := repeatability(known))[0]:
                rows[task].append((*_title_and_unit(cohort, name), *figures))
    return rows


def _title_and_unit(cohort: Cohort, name: str) -> tuple[str, str]:
    if cohort.card is None:
        return cohort.table.titles[name], ""
    measure = cohort.card.measures[cohort.card.names.index(name)]
    return measure.title, measure.unit


def _person(cohort: Cohort, speaker: str, task: str, visits: list[Visit]) -> _Person:
    judged = [visit for visit in visits if visit.change]
    episodes = find_episodes((visit.time.toordinal(), visit.lasting) for visit in judged)
    latest = episodes[-1].directions if episodes else {}
    plots = (_plot(cohort, visits, column, latest.get(name, 0)) for column, name in enumerate(cohort.names))
    return _Person(
        speaker=speaker,
        task=task,
        first=describe_day(visits[0].time.toordinal()),
        last=describe_day(visits[-1].time.toordinal()),
        sessions=len(visits),
        judged=len(judged),
        unusual=sum(visit.change.unusual for visit in judged if visit.change),
        conditions_changed=sum(visit.change.conditions_changed for visit in judged if visit.change),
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
        up=titles(name for name, way in directions.items() if way > 0),
        down=titles(name for name, way in directions.items() if way < 0),
        earlier=titles(
            spell.name
            for spell in episode.spells
            if spell.name not in directions and spell.days >= QUIET_DAYS
        ),
    )


def _plot(cohort: Cohort, visits: list[Visit], column: int, direction: int) -> _Plot | None:
    shown = [(visit, value) for visit in visits if (value := visit.values[column]) is not None]
    if not shown:
        return None
    bands = [visit.band[1:, column] for visit, _ in shown if visit.band is not None]
    band = np.median(bands, axis=0).tolist() if bands and np.isfinite(bands).all() else []
    values = [value for _, value in shown]
    name = cohort.names[column]
    title, unit = _title_and_unit(cohort, name)
    if unit == "share":
        band = np.clip(band, 0, 1).tolist()
    low, high = min(values + band), max(values + band)
    start, days = visits[0].time, visits[-1].time - visits[0].time
    points = [
        Point((visit.time - start) / days * _WIDTH if days else _WIDTH / 2, value, _kind(visit, name))
        for visit, value in shown
    ]
    return _Plot(
        title=title,
        unit=unit,
        direction=direction,
        top=_figure(high),
        bottom=_figure(low),
        chart=draw_chart(points, band, Scale(low, high, _HEIGHT), _WIDTH, _MARKS),
    )


def _kind(visit: Visit, name: str) -> str:
    if visit.change is None:
        return "baseline"
    if name in visit.lasting:
        return "lasting"
    return "conditions" if visit.change.conditions_changed else "session"


def _css_string(text: str) -> str:
    return "".join(f"\\{ord(char):06x}" for char in text)


def _figure(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e6 else f"{value:.3g}"
