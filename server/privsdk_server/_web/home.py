"""A researcher's studies and models, and the forms that add to them."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from privsdk._core import CARD_FILE, EXTRACTOR_FILE, HEAD_FILE, PrivsdkError, load_model
from privsdk_server import _models, _studies
from privsdk_server._context import Server, ServerParameter
from privsdk_server._web.access import Researcher
from privsdk_server._web.rendering import redirect, render

router = APIRouter()
MAX_MODEL_BYTES = 64 * 2**20
_MODEL_FILES = CARD_FILE, EXTRACTOR_FILE, HEAD_FILE


async def _study_form(request: Request) -> dict[str, str]:
    async with request.form(max_files=0) as form:
        return {key: str(value) for key, value in form.items()}


@router.get("/")
def home(request: Request, server: ServerParameter, researcher: Researcher) -> Response:
    return _page(request, server, researcher)


@router.post("/studies")
def add_study(
    request: Request,
    server: ServerParameter,
    researcher: Researcher,
    form: Annotated[dict[str, str], Depends(_study_form)],
) -> Response:
    try:
        settings = _studies.parse_settings(**form)
        with server.database.read() as connection:
            model = _models.choose(connection, researcher.id, form.get("model", ""))
        preview = settings.preview(model.card)
        # A study with noise is created only once its cost has been shown for these very settings.
        shown = f"{model.card.hash} {settings.model_dump_json()}"
        if preview and form.get("shown") != shown:
            return _page(request, server, researcher, form=form, preview=preview, shown=shown)
        with server.database.write() as connection:
            study = _studies.add_study(connection, researcher.id, settings, model)
    except PrivsdkError as error:
        return _page(request, server, researcher, 400, form=form, error=str(error))
    return redirect(request, f"/studies/{study}")


@router.post("/models", max_body_size=MAX_MODEL_BYTES)
async def register_model(request: Request, server: ServerParameter, researcher: Researcher) -> Response:
    # Read here and not as a parameter, which FastAPI would spool to disk before it checks the session.
    async with request.form() as form:
        files = {file.filename: file for file in form.getlist("files") if isinstance(file, UploadFile)}
        return await run_in_threadpool(_register, request, server, researcher, files)


def _register(
    request: Request, server: Server, researcher: sa.Row, files: dict[str | None, UploadFile]
) -> Response:
    with tempfile.TemporaryDirectory() as folder:
        try:
            for name in _MODEL_FILES:
                if name not in files:
                    raise PrivsdkError(f"{name} is missing; choose {', '.join(_MODEL_FILES)} together")
                with Path(folder, name).open("wb") as copy:
                    shutil.copyfileobj(files[name].file, copy)
            model = load_model(Path(folder))
            _models.check_model(model)
        except PrivsdkError as error:
            message = str(error).replace(folder + os.sep, "").replace(folder, "the model")
            return _page(request, server, researcher, 400, error=message)
    with server.database.write() as connection:
        if model.card not in _models.choices(connection, researcher.id).values():
            _models.store_model(connection, model, researcher.id)
    return redirect(request, "/#models")


def _page(
    request: Request, server: Server, researcher: sa.Row, status: int = 200, **values: object
) -> Response:
    with server.database.read() as connection:
        studies = _studies.list_studies(connection, researcher.id)
        models = _models.choices(connection, researcher.id)
    defaults = {"studies": studies, "models": models, "form": {}, "preview": None}
    return render(request, "home.html", status, **defaults | values)
