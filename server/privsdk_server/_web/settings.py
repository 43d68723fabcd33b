"""Changing, closing and deleting a study."""

from fastapi import APIRouter, Request, Response

from privsdk._core import PrivsdkError, clean_name
from privsdk_server import _studies
from privsdk_server._context import Server, ServerParameter
from privsdk_server._studies import Study
from privsdk_server._web import forms
from privsdk_server._web.access import OwnStudy
from privsdk_server._web.rendering import redirect, render_study

router = APIRouter(prefix="/studies/{study_id}")


@router.get("/settings")
def show(request: Request, server: ServerParameter, study: OwnStudy) -> Response:
    return _page(request, server, study, {})


@router.post("/consent")
@router.post("/settings", max_body_size=forms.MAX_DESIGN_BYTES)
def save(request: Request, server: ServerParameter, study: OwnStudy, form: forms.Fields) -> Response:
    try:
        fields = {key: form.get(key) for key in _studies.EDITABLE} | {"tasks": forms.tasks_of(form)}
        with server.database.write() as connection:
            _studies.edit_study(connection, study, **fields)
    except PrivsdkError as error:
        return _page(request, server, study, form, forms.explain(error))
    return redirect(request, f"/studies/{study.id}/settings?done=saved")


@router.post("/close")
def close(request: Request, server: ServerParameter, study: OwnStudy) -> Response:
    with server.database.write() as connection:
        _studies.set_closed(connection, study, True)
    return redirect(request, f"/studies/{study.id}/settings?done=closed")


@router.post("/reopen")
def reopen(request: Request, server: ServerParameter, study: OwnStudy) -> Response:
    with server.database.write() as connection:
        _studies.set_closed(connection, study, False)
    return redirect(request, f"/studies/{study.id}/settings?done=reopened")


@router.post("/delete")
def delete(request: Request, server: ServerParameter, study: OwnStudy, form: forms.Fields) -> Response:
    if clean_name(form.get("confirmation", "")) != clean_name(study.name):
        return _page(
            request, server, study, {}, f"nothing was deleted; to delete the study, type {study.name}"
        )
    server.withdrawals.delete_study(study.id)
    return redirect(request, "/?done=deleted")


def _page(
    request: Request, server: Server, study: Study, form: dict[str, str], error: str | None = None
) -> Response:
    return render_study(
        request,
        study,
        "settings.html",
        form=dict(study) | form,
        tasks=forms.typed_tasks(form) or list(map(dict, study.tasks)),
        preview=study.preview(server.model(study.model_id)),
        error=error,
    )
