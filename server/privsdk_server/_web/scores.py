"""Importing and removing clinical scores."""

import time
from typing import Annotated

from fastapi import APIRouter, Request, Response

from privsdk._core import PrivsdkError
from privsdk_server._api.context import Server, ServerParameter
from privsdk_server._results.clinical.reading import read_scores
from privsdk_server._results.clinical.stored import import_scores, names_in, remove_score, scores_of
from privsdk_server._studies.study import Study
from privsdk_server._web import forms
from privsdk_server._web.access import OwnStudy, needs
from privsdk_server._web.rendering import redirect, render_study

router = APIRouter(prefix="/studies/{study_id}/scores")
_MAX_BYTES = 16 * 2**20
_TABLE = "the table"


@router.get("")
@needs("view", trail=None)
def show(request: Request, server: ServerParameter, study: OwnStudy) -> Response:
    return _page(request, server, study)


@router.post("", max_body_size=forms.UNLIMITED)
@needs("enrol", trail=None)
def take(
    request: Request,
    server: ServerParameter,
    study: OwnStudy,
    upload: Annotated[forms.Upload, forms.Upload.of(_MAX_BYTES)],
) -> Response:
    form = {name: upload.fields.get(name, "").strip() for name in ("scores", "id", "date")}
    wanted = [name for name in form["scores"].split(",") if name.strip()]
    try:
        with upload.saved({next(iter(upload.files), ""): _TABLE}, _TABLE) as folder:
            table = read_scores(folder / _TABLE, wanted, form["id"], form["date"], _TABLE)
        with server.database.write(study.access.actor) as connection:
            imported = import_scores(connection, study, table)
    except PrivsdkError as error:
        return _page(request, server, study, form=form, error=str(error))
    return _page(request, server, study, form=form, message=" ".join(imported.lines()))


@router.post("/remove")
@needs("delete", trail=None)
def remove(request: Request, server: ServerParameter, study: OwnStudy, form: forms.Fields) -> Response:
    try:
        with server.database.write(study.access.actor) as connection:
            remove_score(connection, study, form.get("name", ""))
    except PrivsdkError as error:
        return _page(request, server, study, error=str(error))
    return redirect(request, f"/studies/{study.id}/scores?done=unscored")


def _page(request: Request, server: Server, study: Study, **values: object) -> Response:
    with server.database.read() as connection:
        scores = scores_of(connection, study, server.results(study).people(connection, int(time.time())))
    days = {name: [list(one[name]) for one in scores.values() if name in one] for name in names_in(scores)}
    held = {name: (len(each), sum(map(len, each)), max(map(max, each))) for name, each in days.items()}
    return render_study(
        request, study, "scores.html", held=held, max_bytes=_MAX_BYTES, **{"form": {}} | values
    )
