"""The page that sets a study's arms side by side."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import sqlalchemy as sa
from fastapi import APIRouter, Query, Request, Response

from privsdk._core import Model
from privsdk._protocol import HOUR_SECONDS
from privsdk_server._api.context import ServerParameter
from privsdk_server._results import arms as _arms
from privsdk_server._results.change.pending import catch_up
from privsdk_server._results.person import Person, list_people
from privsdk_server._results.vectors.scores import read_cohort
from privsdk_server._studies.days import DAY_SECONDS
from privsdk_server._studies.models import PinnedMeasures
from privsdk_server._studies.study import Study
from privsdk_server._web import charts
from privsdk_server._web.access import OwnStudy
from privsdk_server._web.rendering import render_study

router = APIRouter(prefix="/studies/{study_id}")
_NOISY_DAYS = 182
_Arms = dict[str, list[Person]]


@dataclass(frozen=True)
class _Tally:
    people: int
    flagged: int
    stopped: int
    adherence: _arms.Mean


@router.get("/arms")
def show(
    request: Request,
    server: ServerParameter,
    study: OwnStudy,
    task: Annotated[str | None, Query(max_length=64)] = None,
) -> Response:
    catch_up(server.database, study.id)
    now, model = int(time.time()), server.model(study.model_id)
    with server.database.read() as connection:
        people = list_people(connection, study, now)
        arms, sites = (_arms.group_people(people, column) for column in ("arm", "site"))
        if isinstance(model, Model):
            view = _scores(connection, study, model, arms, now)
        elif study.has_sessions:
            view = _sessions(connection, study, model, arms, task)
        else:
            view = _periods(connection, study, model, arms, now)
    tallies = {
        title: {name: _tally(group) for name, group in groups.items()}
        for title, groups in (("Arm", arms), ("Site", sites))
        if title == "Arm" or any(groups)
    }
    return render_study(
        request, study, "arms.html", tallies=tallies, arms=list(arms), min_people=_arms.MIN_PEOPLE, **view
    )


def _tally(people: list[Person]) -> _Tally:
    return _Tally(
        people=len(people),
        flagged=sum(any(flag.ongoing for flag in person.summary.flags) for person in people),
        stopped=sum(person.has_stopped for person in people),
        adherence=_arms.mean_of_people(np.array([person.adherence.share for person in people], float)),
    )


def _sessions(
    connection: sa.Connection, study: Study, card: PinnedMeasures, arms: _Arms, task: str | None
) -> dict[str, object]:
    tasks = list(study.schedule | ({"": 1} if study.listening else {}))
    task = tasks[0] if task is None or task not in tasks else task
    titles = [measure.title for measure in card.measures]
    return {"tasks": tasks, "task": task} | _compare(
        arms, _arms.weekly_changes(connection, study, card, task), titles
    )


def _periods(
    connection: sa.Connection, study: Study, card: PinnedMeasures, arms: _Arms, now: int
) -> dict[str, object]:
    read, first = _arms.noisy_changes(connection, study, card, now)
    view = _compare(arms, read, [measure.title for measure in card.measures])
    return view | {"first_second": first, "period_seconds": study.period_hours * HOUR_SECONDS}


def _scores(
    connection: sa.Connection, study: Study, model: Model, arms: _Arms, now: int
) -> dict[str, object]:
    if study.epsilon is None:
        title = f"Score for {model.card.health.condition}"
        return _compare(arms, _arms.weekly_scores(connection, study), [title], limits=(0, 1))
    days = range(now // DAY_SECONDS - _NOISY_DAYS + 1, now // DAY_SECONDS + 1)
    cohorts = {arm: read_cohort(connection, study, model, them, days) for arm, them in arms.items()}
    return {"cohorts": cohorts, "days": days}


def _compare(
    arms: _Arms,
    read: Callable[[Person], _arms.Series],
    titles: list[str],
    limits: tuple[float, float] | None = None,
) -> dict[str, object]:
    series = {arm: [read(person) for person in people] for arm, people in arms.items()}
    last = max((int(step.max()) for each in series.values() for step, _ in each if len(step)), default=0)
    steps = min(max(last, 0), _arms.MAX_STEPS) + 1
    courses = {arm: _arms.course(each, steps, len(titles)) for arm, each in series.items()}
    return {"steps": steps, "charts": charts.arm_charts(courses, titles, limits)}
