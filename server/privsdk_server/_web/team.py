"""The page on which owners give, change and end access to a study."""

from fastapi import APIRouter, Request, Response

from privsdk._core import PrivsdkError
from privsdk_server._api.context import Server, ServerParameter
from privsdk_server._studies import team
from privsdk_server._studies.accounts import account_name
from privsdk_server._studies.study import Study
from privsdk_server._web import forms
from privsdk_server._web.access import OwnStudy, needs
from privsdk_server._web.rendering import redirect, render_study

router = APIRouter(prefix="/studies/{study_id}/team")


@router.get("")
@needs("manage", trail=None)
def show(request: Request, server: ServerParameter, study: OwnStudy) -> Response:
    return _page(request, server, study, {})


@router.post("")
@needs("manage", trail=None)
def share(request: Request, server: ServerParameter, study: OwnStudy, form: forms.Fields) -> Response:
    server.withdrawals.check()
    try:
        wanted = team.parse_access(
            form.get("name", ""), form.get("role", ""), form.get("site"), "blinded" in form
        )
        with server.database.write(study.access.actor) as connection:
            team.share(connection, study, wanted)
    except PrivsdkError as error:
        return _page(request, server, study, form, forms.explain(error))
    server.withdrawals.complete_folder()
    stays = wanted.name != study.access.name or wanted.may("manage")
    return redirect(request, f"/studies/{study.id}{'/team' if stays else ''}?done=shared")


@router.post("/remove")
@needs("manage", trail=None)
def unshare(request: Request, server: ServerParameter, study: OwnStudy, form: forms.Fields) -> Response:
    server.withdrawals.check()
    try:
        name = account_name(form.get("name", ""))
        with server.database.write(study.access.actor) as connection:
            team.unshare(connection, study, name)
    except PrivsdkError as error:
        return _page(request, server, study, {}, forms.explain(error))
    server.withdrawals.complete_folder()
    page = "/" if name == study.access.name else f"/studies/{study.id}/team"
    return redirect(request, f"{page}?done=unshared")


def _page(
    request: Request, server: Server, study: Study, form: dict[str, str], error: str | None = None
) -> Response:
    with server.database.read() as connection:
        members = team.team_of(connection, study)
        sites = team.sites_of(connection, study)
    seen = {name: sum(map(member.covers, sites)) for name, member in members.items() if member.site}
    values = {"members": members, "sites": sorted(set(sites)), "seen": seen, "form": form, "error": error}
    return render_study(request, study, "team.html", **values)
