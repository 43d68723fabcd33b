"""A researcher's studies and models, and the forms that add to them."""

from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Request, Response

from privsdk._core import PrivsdkError, load_measures, load_model
from privsdk._protocol import MODEL_FILES
from privsdk_server._api.context import Server, ServerParameter
from privsdk_server._store.trail import Actor
from privsdk_server._studies import models
from privsdk_server._studies.settings import CHANGE_LEVELS, Settings, check_design, parse_settings
from privsdk_server._studies.study import add_study_once, list_studies
from privsdk_server._studies.tasks import default_tasks
from privsdk_server._web import forms
from privsdk_server._web.access import Researcher, needs
from privsdk_server._web.rendering import HEADERS, redirect, render

router = APIRouter()
MAX_MODEL_BYTES = 64 * 2**20


@router.get("/")
@needs("account", trail=None)
def home(request: Request, server: ServerParameter, researcher: Researcher) -> Response:
    return _home(request, server, researcher)


@router.get("/session")
@needs("account", trail=None)
def check_sign_in(_researcher: Researcher) -> Response:
    """A page asks before it sends a form, so that it can keep what was typed."""
    return Response(status_code=204, headers=HEADERS)


@router.get("/new-study")
@needs("account", trail=None)
def new_study(request: Request, server: ServerParameter, researcher: Researcher) -> Response:
    return _design(request, server, researcher, {"level": "change"})


@router.post("/studies", max_body_size=forms.MAX_DESIGN_BYTES)
@needs("account", trail=None)
def create_study(
    request: Request, server: ServerParameter, researcher: Researcher, form: forms.Fields
) -> Response:
    try:
        settings = _parse_design(form)
        with server.database.read() as connection:
            model = (
                models.newest_measures()
                if settings.follows_change
                else models.choose(connection, researcher.id, form.get("model", ""))
            )
        check_design(settings, model, allow_unsealed="allow_unsealed" in form)
        preview = settings.preview(model)
        # A study with noise is created only once its cost has been shown for these very settings.
        shown = f"{model.card.hash} {settings.model_dump_json()}"
        if preview and form.get("shown") != shown:
            return _design(request, server, researcher, form, preview=preview, shown=shown)
        with server.database.write(Actor(researcher.name, "page")) as connection:
            study = add_study_once(connection, researcher.id, settings, model)
    except PrivsdkError as error:
        return _design(request, server, researcher, form, 400, error=forms.explain(error))
    return redirect(request, f"/studies/{study}")


@router.post("/models", max_body_size=forms.UNLIMITED)
@needs("account", trail=None)
def register_model(
    request: Request,
    server: ServerParameter,
    researcher: Researcher,
    upload: Annotated[forms.Upload, forms.Upload.of(MAX_MODEL_BYTES)],
) -> Response:
    try:
        with upload.saved({name: name for name in MODEL_FILES}, "the model") as folder:
            model = load_model(folder)
            models.check_model(model)
    except PrivsdkError as error:
        return _home(request, server, researcher, 400, error=str(error))
    with server.database.write() as connection:
        if model.card in models.choices(connection, researcher.id).values():
            return redirect(request, "/?done=known")
        models.store_model(connection, model, researcher.id)
    return redirect(request, "/?done=registered")


@router.post("/models/{key}/remove")
@needs("account", trail=None)
def remove_model(request: Request, server: ServerParameter, researcher: Researcher, key: str) -> Response:
    with server.database.write() as connection:
        models.remove_model(connection, researcher.id, key)
    return redirect(request, "/?done=removed")


def _parse_design(form: dict[str, str]) -> Settings:
    """The form sends the fields of every kind of study. Those that it hides are ignored."""
    fields: dict[str, object] = {key: form.get(key) for key in (*Settings.model_fields, "model")}
    hidden = [] if form.get("epsilon") or form.get("budget") else ["period_hours", "cohort"]
    if form.get("level") in CHANGE_LEVELS or not (form.get("level") or form.get("model")):
        fields |= {"tasks": forms.tasks_of(form), "listening": "listening" in form}
        fields["endpoints"] = forms.endpoints_of(form)
        hidden += [] if "listening" in form else ["listen", "every"]
    else:
        hidden += ["tasks", "listening", "baseline_sessions", "endpoints", "false_flags"]
    return parse_settings(**fields | dict.fromkeys(hidden))


def _home(
    request: Request, server: Server, researcher: sa.Row, status: int = 200, **values: object
) -> Response:
    with server.database.read() as connection:
        studies = list_studies(connection, researcher.id)
        cards = models.choices(connection, researcher.id)
    return render(
        request, "home.html", status, studies=studies, models=cards, max_bytes=MAX_MODEL_BYTES, **values
    )


def _design(
    request: Request,
    server: Server,
    researcher: sa.Row,
    form: dict[str, str],
    status: int = 200,
    **values: object,
) -> Response:
    with server.database.read() as connection:
        cards = models.choices(connection, researcher.id)
    tasks = forms.typed_tasks(form) if request.method == "POST" else list(map(dict, default_tasks()))
    defaults = {"models": cards, "form": form, "tasks": tasks, "preview": None}
    defaults["measures"] = load_measures().card.measures
    return render(request, "new_study.html", status, **defaults | values)
