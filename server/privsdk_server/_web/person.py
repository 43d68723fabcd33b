"""The researcher's page about one participant, and the forms on it."""

import time
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from privsdk._core import PrivsdkError
from privsdk._tables import clean_name
from privsdk_server._api.context import Server, ServerParameter
from privsdk_server._results.clinical.charts import score_charts
from privsdk_server._results.clinical.stored import scores_of
from privsdk_server._results.notes import add_note
from privsdk_server._results.person import Person, withdrawn_ids
from privsdk_server._store.secrets import is_id
from privsdk_server._studies import consent, stopping
from privsdk_server._studies.errors import Refusal, not_found
from privsdk_server._studies.links import replace_link
from privsdk_server._studies.study import Study
from privsdk_server._web import forms
from privsdk_server._web.access import OwnStudy, needs
from privsdk_server._web.enrolment import links_page
from privsdk_server._web.listing import TaskQuery
from privsdk_server._web.rendering import redirect, render_study

router = APIRouter(prefix="/studies/{study_id}/participants/{participant}")


def _find(server: Server, study: Study, participant: str) -> Person:
    """Refuse a participant who has withdrawn, or is not of this study."""
    results = server.results(study)
    with server.database.read() as connection:
        if is_id(participant) and (found := results.people(connection, int(time.time()), participant)):
            return found[0]
    raise not_found("participant")


def _person(server: ServerParameter, study: OwnStudy, participant: str) -> Person:
    server.results(study).catch_up(participant)
    return _find(server, study, participant)


_Person = Annotated[Person, Depends(_person)]


@router.get("")
@needs("view", trail=None)
def show(request: Request, server: ServerParameter, person: _Person, task: TaskQuery = None) -> Response:
    return _page(request, server, person, task=task)


@router.post("/notes")
@needs("call", trail=None)
def write_note(request: Request, server: ServerParameter, person: _Person, form: forms.Fields) -> Response:
    """It acknowledges only the flags that were on the page, and none that arrived since."""
    flags = [flag for flag in person.open_flags if flag.key in form]
    text = form.get("note", "")
    try:
        with server.database.write(person.study.access.actor) as connection:
            add_note(connection, person.study, person.id, text, flags, forms.form_key(form))
    except PrivsdkError as error:
        return _page(request, server, person, error=forms.explain(error), note=text)
    return _back(request, person, "acknowledged" if flags else "noted")


@router.post("/link")
@needs("enrol", trail=None)
def new_link(request: Request, server: ServerParameter, person: _Person, form: forms.Fields) -> Response:
    server.withdrawals.check()
    try:
        with server.database.write(person.study.access.actor) as connection:
            link = replace_link(connection, person.study, person.id, server.url, forms.form_key(form))
    except Refusal as refusal:
        return _page(request, server, person, error=str(refusal))
    server.withdrawals.complete_folder()
    message = "This is the new link. The earlier one has stopped working."
    return links_page(request, person.study, {person.row.pseudonym: link}, message)


@router.post("/revoke")
@needs("enrol", trail=None)
def revoke(request: Request, server: ServerParameter, person: _Person) -> Response:
    server.withdrawals.revoke(person.study.id, person.id, person.study.access.actor)
    return _back(request, person, "revoked")


@router.post("/stop")
@needs("call", trail=None)
def stop(request: Request, server: ServerParameter, person: _Person, form: forms.Fields) -> Response:
    """For someone who tells the study, and not their phone, that they are leaving."""
    if clean_name(form.get("confirmation", "")) != clean_name(person.row.pseudonym):
        error = f"nothing was changed; to record that they have left, type {person.row.pseudonym}"
        return _page(request, server, person, error=error)
    stopping.stop(server.database, server.withdrawals, person.study.id, person.id, person.study.access.actor)
    return _back(request, person, "left")


@router.post("/withdraw")
@needs("delete", trail=None)
def withdraw(
    request: Request, server: ServerParameter, study: OwnStudy, participant: str, form: forms.Fields
) -> Response:
    with server.database.read() as connection:
        is_done = participant in withdrawn_ids(connection, study)
    if not is_done:
        person = _find(server, study, participant)
        if clean_name(form.get("confirmation", "")) != clean_name(person.row.pseudonym):
            error = f"nothing was deleted; to withdraw, type {person.row.pseudonym}"
            return _page(request, server, person, error=error)
        server.withdrawals.withdraw(participant, study.access.actor)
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
    """A form that is refused shows the person too, so the entry is made here."""
    study, results = person.study, server.results(person.study)
    server.database.record(study.access.actor, study.id, "viewed", person.id)
    with server.database.read() as connection:
        view = results.person_view(connection, person, task)
        view["agreements"] = consent.agreements_in(connection, study.id, person.id)
        scores = scores_of(connection, study, [person])[person.id]
    view["score_charts"] = score_charts(scores, person.charted_days)
    if request.query_params.get("done") == "revoked" and person.row.has_token:
        view["message"] = None
    view |= {"person": person, "days": person.charted_days, "error": error, "note": note}
    return render_study(request, person.study, "person.html", **view)
