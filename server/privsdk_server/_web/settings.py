"""Changing, closing and deleting a study."""

from typing import Any

from fastapi import APIRouter, Request, Response

from privsdk._core import PrivsdkError
from privsdk._tables import clean_name
from privsdk_server._api.context import Server, ServerParameter
from privsdk_server._store.secrets import digest
from privsdk_server._studies.models import is_unsealed, newest_measures
from privsdk_server._studies.moves import move_study, why_unmovable
from privsdk_server._studies.retention import parse_deletion_day, set_deletion_day
from privsdk_server._studies.settings import EDITABLE, Settings
from privsdk_server._studies.study import Study, edit_study, edited, lock_study, removed_tasks, set_closed
from privsdk_server._web import forms
from privsdk_server._web.access import OwnStudy, needs
from privsdk_server._web.rendering import redirect, render_study

router = APIRouter(prefix="/studies/{study_id}")


@router.get("/settings")
@needs("manage", trail=None)
def show(request: Request, server: ServerParameter, study: OwnStudy) -> Response:
    return _page(request, server, study, {})


@router.post("/settings", max_body_size=forms.MAX_DESIGN_BYTES)
@needs("manage", trail=None)
def save(request: Request, server: ServerParameter, study: OwnStudy, form: forms.Fields) -> Response:
    try:
        fields = {key: form.get(key) for key in EDITABLE} | {
            "tasks": forms.tasks_of(form),
            "endpoints": forms.endpoints_of(form),
        }
        with server.database.write(study.access.actor) as connection:
            study = lock_study(connection, study)
            settings = edited(study, **fields)
            if conflicts := _conflicts(study, settings, form):
                return _conflict_page(request, server, study, settings, form, conflicts)
            removed = removed_tasks(connection, study, settings)
            if removed and form.get("removing") != digest(repr(removed)):
                return _page(request, server, study, form, removed=removed, removing=digest(repr(removed)))
            edit_study(connection, study, **fields)
    except PrivsdkError as error:
        return _page(request, server, study, form, forms.explain(error))
    return redirect(request, f"/studies/{study.id}/settings?done=saved")


@router.post("/move")
@needs("manage", trail=None)
def move(request: Request, server: ServerParameter, study: OwnStudy, form: forms.Fields) -> Response:
    try:
        with server.database.write(study.access.actor) as connection:
            move_study(connection, study, form.get("measures", ""))
    except PrivsdkError as error:
        return _page(request, server, study, {}, str(error))
    return redirect(request, f"/studies/{study.id}/settings?done=moved")


@router.post("/close")
@needs("manage", trail=None)
def close(request: Request, server: ServerParameter, study: OwnStudy) -> Response:
    with server.database.write(study.access.actor) as connection:
        set_closed(connection, study, True)
    return redirect(request, f"/studies/{study.id}/settings?done=closed")


@router.post("/reopen")
@needs("manage", trail=None)
def reopen(request: Request, server: ServerParameter, study: OwnStudy) -> Response:
    with server.database.write(study.access.actor) as connection:
        set_closed(connection, study, False)
    return redirect(request, f"/studies/{study.id}/settings?done=reopened")


@router.post("/deletion-date")
@needs("delete", trail=None)
def set_deletion_date(
    request: Request, server: ServerParameter, study: OwnStudy, form: forms.Fields
) -> Response:
    server.withdrawals.check()
    try:
        day = parse_deletion_day(form.get("delete_on", ""))
        if day and clean_name(form.get("confirmation", "")) != clean_name(study.name):
            raise PrivsdkError(f"no date was set; to set one, type {study.name}")
    except PrivsdkError as error:
        return _page(request, server, study, {}, forms.explain(error))
    with server.database.write(study.access.actor) as connection:
        set_deletion_day(connection, study, day)
    server.withdrawals.complete_folder()
    return redirect(request, f"/studies/{study.id}/settings?done=saved")


@router.post("/delete")
@needs("delete", trail=None)
def delete(request: Request, server: ServerParameter, study: OwnStudy, form: forms.Fields) -> Response:
    if clean_name(form.get("confirmation", "")) != clean_name(study.name):
        return _page(
            request, server, study, {}, f"nothing was deleted; to delete the study, type {study.name}"
        )
    server.withdrawals.delete_study(study.id, study.access.actor)
    return redirect(request, "/?done=deleted")


def _seen(settings: Settings) -> dict[str, str]:
    """Return the hidden fields by which a form tells what its page showed."""
    return {f"seen-{key}": digest(settings.model_dump_json(include={key})) for key in EDITABLE}


def _conflicts(study: Study, typed: Settings, form: dict[str, str]) -> list[str]:
    """Return the fields that someone has changed since the page was opened, and that saving would undo."""
    now, wanted = _seen(study), _seen(typed)
    return [
        key.removeprefix("seen-") for key in now if now[key] not in (form.get(key, now[key]), wanted[key])
    ]


def _conflict_page(
    request: Request,
    server: Server,
    study: Study,
    typed: Settings,
    form: dict[str, str],
    conflicts: list[str],
) -> Response:
    """The form then has the colleague's value, wherever this researcher had typed none of their own."""
    wanted = _seen(typed)
    both = [key for key in conflicts if wanted[f"seen-{key}"] != form[f"seen-{key}"]]
    merged = dict(typed) | {key: getattr(study, key) for key in conflicts if key not in both}
    error = "nothing was saved, as someone changed the study after you opened this page"
    tasks = list(map(dict, merged["tasks"]))
    page = _page(request, server, study, merged, error, tasks=tasks, conflicts=conflicts, both=both)
    page.status_code = 409
    return page


def _page(
    request: Request,
    server: Server,
    study: Study,
    form: dict[str, Any],
    error: str | None = None,
    **values: Any,
) -> Response:
    if request.query_params.get("done") == ("reopened" if study.closed_at else "closed"):
        values["message"] = None
    newest = newest_measures()
    usual = {
        "newer": None if study.measures_id == newest.id or why_unmovable(study, newest.id) else newest,
        "form": dict(study) | form,
        "seen": {key: form.get(key, value) for key, value in _seen(study).items()},
        "tasks": forms.typed_tasks(form) or list(map(dict, study.tasks)),
        "is_unsealed": is_unsealed(server.model(study.model_id)),
        "preview": study.preview(server.model(study.model_id)),
    }
    return render_study(request, study, "settings.html", error=error, **usual | values)
