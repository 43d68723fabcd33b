"""Who may see a page, and who may send a form."""

from typing import Annotated
from urllib.parse import urlsplit

import sqlalchemy as sa
from fastapi import Depends, Request

from privsdk_server._api.context import ServerParameter
from privsdk_server._studies import accounts
from privsdk_server._studies.errors import Refusal
from privsdk_server._studies.study import Study, find_study

COOKIE = "privsdk_session"
SIGNED_OUT = "signed_out"


async def refuse_other_sites(request: Request, server: ServerParameter) -> None:
    """Browsers say where a form comes from, and a page cannot lie about it. Other clients say nothing."""
    if request.method == "GET":
        return
    own = "{0.scheme}://{0.netloc}".format(urlsplit(server.url))
    site = request.headers.get("sec-fetch-site")
    if site != "same-origin" if site else request.headers.get("origin", own) != own:
        raise Refusal(403, "other_site", "this form came from another site")


def _researcher(request: Request, server: ServerParameter) -> sa.Row:
    with server.database.read() as connection:
        researcher = accounts.signed_in(connection, request.cookies.get(COOKIE, ""))
    if researcher is None:
        raise Refusal(403, SIGNED_OUT, "sign in first")
    request.state.researcher = researcher.name
    return researcher


Researcher = Annotated[sa.Row, Depends(_researcher)]


def _study(study_id: str, server: ServerParameter, researcher: Researcher) -> Study:
    with server.database.read() as connection:
        return find_study(connection, study_id, researcher.id)


OwnStudy = Annotated[Study, Depends(_study)]
