"""One worker's application, with the pages and the API. It keeps nothing but a cache of models."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from privsdk._core import PrivsdkError
from privsdk_server._api import routes
from privsdk_server._api.context import Server
from privsdk_server._results.kinds import summarising
from privsdk_server._store.database import Database
from privsdk_server._store.withdrawals import Withdrawals
from privsdk_server._studies.errors import Refusal
from privsdk_server._studies.models import cached_reader
from privsdk_server._studies.retention import keeping_dates
from privsdk_server._web import (
    consent,
    enrolment,
    health,
    home,
    person,
    rendering,
    scores,
    settings,
    sign_in,
    study,
    team,
    trail,
)
from privsdk_server._web.access import guard
from privsdk_server._web.join import PageOptions, add_page

STUDY_ROUTERS = [part.router for part in (study, enrolment, settings, person, scores, consent, team, trail)]
_RETRY_SECONDS = 5
_MAX_FORM_BYTES = 2**17
_log = logging.getLogger("privsdk")


class Options(BaseModel):
    database: str
    withdrawals: Path
    url: str
    uploads_per_minute: int
    page: PageOptions = PageOptions()


def create_app(options: Options) -> FastAPI:
    """The database must be at the newest version already."""
    database = Database(options.database)
    withdrawals = Withdrawals(database, options.withdrawals)
    database.on_entries = withdrawals.copy_trail

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        # A crash, or a read that outlasted the last run, may have left a withdrawal's traces.
        database.scrub()
        with summarising(database), keeping_dates(withdrawals):
            yield
        database.close()

    app = FastAPI(
        title="privsdk",
        version=version("privsdk"),
        lifespan=lifespan,
        dependencies=[Depends(guard)],
        # These two pages would load scripts from another site.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.server = Server(
        database, withdrawals, cached_reader(database), options.url, options.uploads_per_minute
    )
    app.include_router(routes.router)
    for router in (health.router, sign_in.router, home.router, *STUDY_ROUTERS):
        app.include_router(router, include_in_schema=False, max_body_size=_MAX_FORM_BYTES)
    add_page(app, options.page)
    app.mount("/static", StaticFiles(packages=[("privsdk_server._web", "static")]))
    expected = PrivsdkError, HTTPException, RequestValidationError, ClientDisconnect
    for kind in (*expected, sa.exc.OperationalError, sa.exc.DataError, sa.exc.TimeoutError):
        app.add_exception_handler(kind, _answer)
    app.openapi = partial(_describe, app)  # type: ignore[method-assign]
    return app


def _describe(app: FastAPI) -> dict[str, Any]:
    description = FastAPI.openapi(app)
    description["components"]["schemas"] |= routes.batch_schemas()
    return description


def _answer(request: Request, error: Exception) -> Response:
    refusal = _as_refusal(error)
    if request.scope["path"].startswith(routes.router.prefix):
        return JSONResponse(refusal.body, refusal.status, refusal.headers | routes.NO_STORE)
    return rendering.refusal_page(request, refusal)


def _as_refusal(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case HTTPException():
            phrase = HTTPStatus(error.status_code).phrase.lower()
            refusal = Refusal(error.status_code, phrase.replace(" ", "_"), phrase)
            refusal.headers.update(error.headers or {})
            return refusal
        case RequestValidationError():
            first = error.errors()[0]
            return Refusal(400, "invalid_request", f"{first['loc'][-1]} is invalid ({first['msg']})")
        case ClientDisconnect():
            return Refusal(400, "invalid_body", "the body ended early")
    # The database or the disk. Later lines of a driver's message may quote a row.
    _log.error("cannot answer a request: %s", str(getattr(error, "orig", error)).partition("\n")[0])
    message = "the server cannot reach its storage; try again"
    return Refusal(503, "unavailable", message, retry_after=_RETRY_SECONDS)
