"""One participant's page, and what a researcher does from it."""

import time
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from privsdk._core import Model, PrivsdkError
from privsdk._tables import clean_name
from privsdk_server._api.context import Server, ServerParameter
from privsdk_server._results.adherence import adherence_of
from privsdk_server._results.change.charts import read_sessions
from privsdk_server._results.change.pending import catch_up
from privsdk_server._results.notes import add_note
from privsdk_server._results.person import Person, find_person, withdrawn_ids
from privsdk_server._results.vectors.scores import read_scores
from privsdk_server._studies.errors import Refusal
from privsdk_server._studies.links import replace_link
from privsdk_server._studies.models import PinnedMeasures
from privsdk_server._web import charts, forms
from privsdk_server._web.access import OwnStudy, Researcher
from privsdk_server._web.enrolment import links_page
from privsdk_server._web.rendering import redirect, render_study

router = APIRouter(prefix="/studies/{study_id}/participants/{participant}")
_FEWEST_DAYS, _MOST_DAYS = 28, 1000


def _person(server: ServerParameter, study: OwnStudy, participant: str) -> Person:
    catch_up(server.database, study.id, participant)
    with server.database.read() as connection:
        return find_person(connection, study, participant, int(time.time()))


_Person = Annotated[Person, Depends(_person)]


@router.get("")
def show(
    request: Request,
    server: ServerParameter,
    person: _Person,
    task: Annotated[str | None, Query(max_length=64)] = None,
) -> Response:
    return _page(request, server, person, task=task)


@router.post("/notes")
def write_note(
    request: Request, server: ServerParameter, researcher: Researcher, person: _Person, form: forms.Fields
) -> Response:
    """It acknowledges only the flags that were on the page, and none that arrived since."""
    flags = [flag for flag in person.open_flags if flag.key in form]
    text = form.get("note", "")
    try:
        with server.database.write() as connection:
            add_note(connection, person.id, researcher.name, text, flags, forms.form_key(form))
    except PrivsdkError as error:
        return _page(request, server, person, error=forms.explain(error), note=text)
    return _back(request, person, "acknowledged" if flags else "noted")


@router.post("/link")
def new_link(request: Request, server: ServerParameter, person: _Person, form: forms.Fields) -> Response:
    server.withdrawals.check()
    try:
        with server.database.write() as connection:
            link = replace_link(connection, person.study, person.id, server.url, forms.form_key(form))
    except Refusal as refusal:
        return _page(request, server, person, error=str(refusal))
    server.withdrawals.complete_folder()
    message = "This is the new link. The earlier one has stopped working."
    return links_page(request, person.study, {person.row.pseudonym: link}, message)


@router.post("/revoke")
def revoke(request: Request, server: ServerParameter, person: _Person) -> Response:
    server.withdrawals.revoke(person.id)
    return _back(request, person, "revoked")


@router.post("/withdraw")
def withdraw(
    request: Request, server: ServerParameter, study: OwnStudy, participant: str, form: forms.Fields
) -> Response:
    with server.database.read() as connection:
        is_done = participant in withdrawn_ids(connection, study)
        person = None if is_done else find_person(connection, study, participant, int(time.time()))
    if person:
        if clean_name(form.get("confirmation", "")) != clean_name(person.row.pseudonym):
            error = f"nothing was deleted; to withdraw, type {person.row.pseudonym}"
            return _page(request, server, person, error=error)
        server.withdrawals.withdraw(participant)
    return redirect(request, f"/studies/{study.id}?done=withdrawn")


def _back(request: Request, person: Person, done: str) -> Response:
    return redirect(request, f"/studies/{person.study.id}/participants/{person.id}?done={done}")


def _page(
    request: Request,
    server: Server,
    person: Person,
    *,
    task: str | None = None,
    error: str | None = None,
    note: str = "",
) -> Response:
    study, model = person.study, server.model(person.study.model_id)
    days = _charted_days(person)
    values: dict[str, object] = {}
    if isinstance(model, Model):
        with server.database.read() as connection:
            values = {"trend": read_scores(connection, model, person, days)}
    elif study.has_sessions:
        values = _task_view(server, person, model, task, days)
    if request.query_params.get("done") == "revoked" and person.state != "revoked":
        values["message"] = None
    return render_study(
        request, study, "person.html", person=person, days=days, error=error, note=note, **values
    )


def _charted_days(person: Person) -> range:
    """They end where the participant's time did. Early days are shown only if there are no others."""
    first, last = person.days.start - 1, max(person.days.stop, person.last_day or 0)
    if person.early_days and person.early_days[-1] == person.last_day:
        first, last = person.early_days[0], person.early_days[-1]
    return range(max(min(first, last - _FEWEST_DAYS), last - _MOST_DAYS), last + 1)


def _task_view(
    server: Server, person: Person, card: PinnedMeasures, task: str | None, days: range
) -> dict[str, object]:
    """Tasks are never mixed. Unless one is asked for, show the one with the most pressing flag."""
    every, summaries = person.study.schedule, person.summary.tasks
    tasks = list(every | summaries)
    if task is None or task not in tasks:
        task = person.current_flags[0].task if person.current_flags else tasks[0]
    with server.database.read() as connection:
        sessions = read_sessions(connection, person.id, task, days)
    flagged = [name for flag in person.current_flags if flag.task == task for name in flag.directions]
    return {
        "tasks": tasks,
        "task": task,
        "summary": summaries.get(task),
        "adherence": adherence_of(task, person.study, person.summary, person.days) if task in every else None,
        "calendar": charts.calendar(sessions),
        "new_baselines": charts.new_baselines(sessions),
        "charts": charts.measure_charts(sessions, card, days, flagged),
    }
