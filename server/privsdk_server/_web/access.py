"""Who may see a page, and who may send a form. A route that does not say is open to nobody."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar
from urllib.parse import urlsplit

import sqlalchemy as sa
from fastapi import Depends, Request
from fastapi.concurrency import run_in_threadpool

from privsdk_server._api import routes
from privsdk_server._api.context import Server, ServerParameter
from privsdk_server._store.schema import participants
from privsdk_server._store.secrets import is_id
from privsdk_server._studies import accounts
from privsdk_server._studies.errors import Refusal, not_found
from privsdk_server._studies.roles import Permission
from privsdk_server._studies.study import Study, find_study

COOKIE = "privsdk_session"
SIGNED_OUT = "signed_out"
_Handler = TypeVar("_Handler", bound=Callable[..., object])


@dataclass(frozen=True)
class Rule:
    permission: Permission | Literal["nothing", "account"]
    trail: str | None


RULES: dict[object, Rule] = {}
"""By the route's function."""


def needs(
    permission: Permission | Literal["nothing", "account"], *, trail: str | None
) -> Callable[[_Handler], _Handler]:
    """Declare who may use a route, and the entry that a request leaves in the study's trail before it runs.

    `trail` is None if the route shows nothing of participants, or if what it calls notes its own entries.
    """

    def declare(handler: _Handler) -> _Handler:
        RULES[handler] = Rule(permission, trail)
        return handler

    return declare


async def guard(request: Request, server: ServerParameter) -> None:
    """Runs before every route of the application. Those of devices check their own token."""
    endpoint = request.scope["endpoint"]
    if endpoint.__module__ == routes.__name__:
        return
    if (rule := RULES.get(endpoint)) is None:
        raise Refusal(403, "undeclared", "this page does not say who may use it")
    _refuse_other_sites(request, server)
    if rule.permission != "nothing":
        await run_in_threadpool(_admit, request, server, rule)


def _refuse_other_sites(request: Request, server: Server) -> None:
    """Browsers say where a form comes from, and a page cannot lie about it. Other clients say nothing."""
    if request.method in ("GET", "HEAD"):
        return
    own = "{0.scheme}://{0.netloc}".format(urlsplit(server.url))
    site = request.headers.get("sec-fetch-site")
    if site != "same-origin" if site else request.headers.get("origin", own) != own:
        raise Refusal(403, "other_site", "this form came from another site")


def _admit(request: Request, server: Server, rule: Rule) -> None:
    with server.database.read() as connection:
        researcher = accounts.signed_in(connection, request.cookies.get(COOKIE, ""))
        if researcher is None:
            raise Refusal(403, SIGNED_OUT, "sign in first")
        request.state.researcher, request.state.account = researcher.name, researcher
        if rule.permission == "account":
            return
        study = find_study(connection, request.path_params["study_id"], researcher.id)
        participant = request.path_params.get("participant", "")
        if participant and not _is_within_reach(connection, study, participant, request.method):
            raise not_found("participant")
    access = study.access
    if not access.may(rule.permission):
        server.database.record(access.actor, study.id, "was refused", participant, f"to {rule.permission}")
        raise Refusal(403, "forbidden", f"as this study's {access.role} you cannot do that; ask an owner")
    if rule.trail:
        server.database.record(access.actor, study.id, rule.trail, participant)
    request.state.study = study


def _is_within_reach(connection: sa.Connection, study: Study, participant: str, method: str) -> bool:
    """The form that withdrew someone may be sent again."""
    query = participants.select().filter_by(id=participant, study_id=study.id)
    row = connection.execute(query).first() if is_id(participant) else None
    return row is not None and study.access.covers(row.site) and (method != "GET" or not row.withdrawn_at)


async def _researcher(request: Request) -> sa.Row:
    return request.state.account


async def _study(request: Request) -> Study:
    return request.state.study


Researcher = Annotated[sa.Row, Depends(_researcher)]
OwnStudy = Annotated[Study, Depends(_study)]
"""With the researcher's `access`. Only a route that needs one of a study's permissions gets it."""
