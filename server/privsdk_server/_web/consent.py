"""The page with the versions of a study's consent form."""

import time
from collections import Counter

from fastapi import APIRouter, Request, Response

from privsdk._core import PrivsdkError
from privsdk_server._api.context import Server, ServerParameter
from privsdk_server._studies import consent
from privsdk_server._studies.study import Study, edit_study, lock_study
from privsdk_server._web import forms
from privsdk_server._web.access import OwnStudy, needs
from privsdk_server._web.rendering import redirect, render_study

router = APIRouter(prefix="/studies/{study_id}/consent")


@router.get("")
@needs("view", trail=None)
def show(request: Request, server: ServerParameter, study: OwnStudy) -> Response:
    return _page(request, server, study, {})


@router.post("", max_body_size=forms.MAX_DESIGN_BYTES)
@needs("manage", trail=None)
def add(request: Request, server: ServerParameter, study: OwnStudy, form: forms.Fields) -> Response:
    try:
        with server.database.write(study.access.actor) as connection:
            lock_study(connection, study)
            consent.add_form(connection, study.id, form.get("consent", ""), form.get("form", ""))
            if "current" in form:
                edit_study(connection, study, consent=form["consent"])
    except PrivsdkError as error:
        return _page(request, server, study, form, forms.explain(error))
    return redirect(request, f"/studies/{study.id}/consent?done=form")


def _page(
    request: Request, server: Server, study: Study, form: dict[str, str], error: str | None = None
) -> Response:
    with server.database.read() as connection:
        texts = consent.forms_of(connection, study.id)
        people = {person.id for person in server.results(study).people(connection, int(time.time()))}
        given = {(row.participant_id, row.version) for row in consent.agreements_in(connection, study.id)}
    agreed = Counter(version for participant, version in given if participant in people)
    values = {
        "versions": {version: texts.get(version) for version in (study.consent, *texts, *sorted(agreed))},
        "agreed": agreed,
        "unrecorded": len(people - {participant for participant, _ in given}),
        "most": consent.MAX_FORM_CHARACTERS,
    }
    return render_study(request, study, "consent.html", form=form, error=error, **values)
