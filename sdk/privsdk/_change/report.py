"""One self-contained page: who changed, each person's measures over time, and how well they repeat."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from privsdk._change.change_table import Cohort, Visit
from privsdk._core.cells import describe_date
from privsdk._core.files import atomic_write
from privsdk._core.measures import FALSE_LASTING_SHARE

MAX_REPORT_ROWS = 50_000

# The plot's own units. The template puts the labels around it.
_WIDTH, _HEIGHT = 250, 80


@dataclass(frozen=True)
class _Plot:
    title: str
    unit: str
    direction: int
    top: str
    bottom: str
    band: str
    line: str
    points: dict[str, str]
    """An SVG path of dots for each kind of session."""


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
    since: str
    """When the latest lasting change was found, if any was."""
    up: list[str]
    down: list[str]
    still_lasting: bool
    plots: list[_Plot]


def write_report(path: Path, cohort: Cohort, sessions: int) -> None:
    import jinja2

    people = [_person(cohort, *key, visits) for key, visits in cohort.by_person().items()]
    people.sort(key=lambda person: (not person.still_lasting, not person.since))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = _figure
    page = environment.get_template("report.html.jinja").render(
        people=people,
        sessions=sessions,
        chance=FALSE_LASTING_SHARE,
        repeatability=_repeatability_rows(cohort),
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
    smallest = 1.96 * math.sqrt(2 * within)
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
    onsets = [
        now
        for before, now in zip([None, *judged], judged, strict=False)
        if now.lasting and not (before and before.lasting)
    ]
    latest = next((visit.lasting for visit in reversed(judged) if visit.lasting), {})
    plots = (_plot(cohort, visits, column, latest.get(name, 0)) for column, name in enumerate(cohort.names))
    return _Person(
        speaker=speaker,
        task=task,
        first=describe_date(visits[0].time),
        last=describe_date(visits[-1].time),
        sessions=len(visits),
        judged=len(judged),
        unusual=sum(visit.change.unusual for visit in judged if visit.change),
        conditions_changed=sum(visit.change.conditions_changed for visit in judged if visit.change),
        since=describe_date(onsets[-1].time) if onsets else "",
        up=[_title_and_unit(cohort, name)[0] for name, way in latest.items() if way > 0],
        down=[_title_and_unit(cohort, name)[0] for name, way in latest.items() if way < 0],
        still_lasting=bool(judged and judged[-1].lasting),
        plots=sorted(filter(None, plots), key=lambda plot: not plot.direction),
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

    def x(time: datetime) -> str:
        return f"{(time - start) / days * _WIDTH if days else _WIDTH / 2:.1f}"

    def y(value: float) -> str:
        return f"{(high - value) / (high - low) * _HEIGHT if high > low else _HEIGHT / 2:.1f}"

    points: dict[str, str] = defaultdict(str)
    for visit, value in shown:
        points[_kind(visit, name)] += f"M{x(visit.time)} {y(value)}h0"
    return _Plot(
        title=title,
        unit=unit,
        direction=direction,
        top=_figure(high),
        bottom=_figure(low),
        band=f"M0 {y(band[0])}H{_WIDTH}V{y(band[1])}H0z" if band else "",
        line="M" + " ".join(f"{x(visit.time)} {y(value)}" for visit, value in shown),
        points=points,
    )


def _kind(visit: Visit, name: str) -> str:
    if visit.change is None:
        return "baseline"
    if name in visit.lasting:
        return "lasting"
    return "conditions" if visit.change.conditions_changed else "session"


def _figure(value: float) -> str:
    return f"{value:.0f}" if 1000 <= abs(value) < 1e6 else f"{value:.3g}"
