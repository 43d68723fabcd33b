"""Signing in and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from starlette.background import BackgroundTask

from privsdk._core import PrivsdkError
from privsdk_server._api.context import ServerParameter
from privsdk_server._studies import accounts
from privsdk_server._studies.errors import Refusal
from privsdk_server._web.access import COOKIE, needs
from privsdk_server._web.rendering import redirect, render

router = APIRouter()
# One of this server's pages, and so never `//another.site`.
_OWN_PAGE = re.compile(r"(/[\w.-]+)+(\?[\w%&=+.*~-]*)?", re.ASCII)


@router.get("/sign-in")
@needs("nothing", trail=None)
def sign_in_form(
    request: Request, server: ServerParameter, wanted: Annotated[str, Query(alias="next")] = ""
) -> Response:
    with server.database.read() as connection:
        has_accounts = accounts.any_researcher(connection)
    return render(request, "sign_in.html", name="", has_accounts=has_accounts, wanted=wanted)


@router.post("/sign-in")
@needs("nothing", trail=None)
def sign_in(
    request: Request,
    server: ServerParameter,
    name: Annotated[str, Form()] = "",
    password: Annotated[str, Form()] = "",
    wanted: Annotated[str, Form(alias="next")] = "",
) -> Response:
    try:
        token = accounts.sign_in(server.database, name, password)
    except PrivsdkError as error:
        refusal = error if isinstance(error, Refusal) else Refusal(400, "invalid_request", str(error))
        page = render(
            request,
            "sign_in.html",
            refusal.status,
            name=name,
            has_accounts=True,
            wanted=wanted,
            error=str(error),
        )
        page.headers.update(refusal.headers)
        if refusal.body["error"] == accounts.WRONG_PASSWORD:
            # After the answer, whose time must not tell whether the account exists.
            page.background = BackgroundTask(accounts.note_failure, server.database, name)
        return page
    response = redirect(request, wanted if _OWN_PAGE.fullmatch(wanted) else "/")
    response.set_cookie(
        COOKIE,
        token,
        max_age=accounts.SIGN_IN_SECONDS,
        path=server.root or "/",
        secure=server.url.startswith("https:"),
        httponly=True,
        samesite="lax",
    )
    return response


@router.post("/sign-out")
@needs("nothing", trail=None)
def sign_out(request: Request, server: ServerParameter) -> Response:
    with server.database.write() as connection:
        accounts.sign_out(connection, request.cookies.get(COOKIE, ""))
    response = redirect(request, "/sign-in")
    response.delete_cookie(COOKIE, path=server.root or "/")
    return response
