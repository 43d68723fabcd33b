"""The study page, and what a researcher does from it."""

import time
from typing import Annotated

import segno
from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import StreamingResponse

from privsdk._core import NOTICE, Link, PrivsdkError, clean_name
from privsdk_server import _participants, _studies, _trends
from privsdk_server._context import Server, ServerParameter
from privsdk_server._export import export_csv
from privsdk_server._pseudonyms import parse_pseudonyms
from privsdk_server._studies import DAY_SECONDS, Study
from privsdk_server._web.access import OwnStudy
from privsdk_server._web.rendering import HEADERS, redirect, render

router = APIRouter(prefix="/studies/{study_id}")
_PEOPLE_ON_A_PAGE = 50
_DEFAULT_DAYS = 90
_MAX_QR_BYTES = 2953
_Text = Annotated[str, Form()]


@router.get("")
def show(
    request: Request,
    server: ServerParameter,
    study: OwnStudy,
    days: Annotated[int, Query(ge=7, le=1000)] = _DEFAULT_DAYS,
    page: Annotated[int, Query(ge=1)] = 1,
) -> Response:
    return _page(request, server, study, length=days, page=page)


@router.get("/export.csv")
def export(server: ServerParameter, study: OwnStudy, vectors: bool = False) -> Response:
    table = export_csv(server.database, study, server.model(study.model_id).card, vectors=vectors)
    name = f"{'vectors' if vectors else 'records'}-{study.id[:8]}.csv"
    headers = HEADERS | {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(table, headers=headers, media_type="text/csv")


@router.post("/consent")
def set_consent(request: Request, server: ServerParameter, study: OwnStudy, consent: _Text = "") -> Response:
    try:
        with server.database.write() as connection:
            _studies.set_consent(connection, study.id, consent)
    except PrivsdkError as error:
        return _page(request, server, study, error=str(error))
    return redirect(request, f"/studies/{study.id}")


@router.post("/participants")
def enrol(request: Request, server: ServerParameter, study: OwnStudy, pseudonyms: _Text = "") -> Response:
    try:
        names = parse_pseudonyms([pseudonyms])
        if not 0 < len(names) <= _PEOPLE_ON_A_PAGE:
            raise PrivsdkError(f"give 1 to {_PEOPLE_ON_A_PAGE} pseudonyms, one a line")
        with server.database.write() as connection:
            links = _participants.enrol_all(connection, study, names, server.url)
    except PrivsdkError as error:
        return _page(request, server, study, error=str(error), pseudonyms=pseudonyms)
    return _links_page(request, study, links)


@router.post("/participants/{participant}/link")
def replace_link(request: Request, server: ServerParameter, study: OwnStudy, participant: str) -> Response:
    pseudonym = _pseudonym(server, study, participant)
    server.withdrawals.revoke(participant)
    with server.database.write() as connection:
        link = _participants.issue_link(connection, study, participant, server.url)
    return _links_page(request, study, {pseudonym: link})


@router.post("/participants/{participant}/revoke")
def revoke(request: Request, server: ServerParameter, study: OwnStudy, participant: str) -> Response:
    _pseudonym(server, study, participant)
    server.withdrawals.revoke(participant)
    return redirect(request, f"/studies/{study.id}")


@router.post("/participants/{participant}/withdraw")
def withdraw(
    request: Request, server: ServerParameter, study: OwnStudy, participant: str, confirmation: _Text = ""
) -> Response:
    pseudonym = _pseudonym(server, study, participant)
    if clean_name(confirmation) != clean_name(pseudonym):
        return _page(request, server, study, error=f"nothing was deleted; to withdraw, type {pseudonym}")
    server.withdrawals.withdraw(participant)
    return redirect(request, f"/studies/{study.id}")


def _pseudonym(server: Server, study: Study, participant: str) -> str:
    with server.database.read() as connection:
        return _participants.find_pseudonym(connection, study, participant)


def _links_page(request: Request, study: Study, links: dict[str, Link]) -> Response:
    texts = {pseudonym: link.format() for pseudonym, link in links.items()}
    # Searching for the best mask is most of the time that a code takes.
    codes = {
        text: segno.make(text, error="L", mask=2).svg_data_uri(light="white")
        for text in texts.values()
        if len(text) <= _MAX_QR_BYTES
    }
    return render(request, "links.html", study=study, links=texts, codes=codes)


def _page(
    request: Request,
    server: Server,
    study: Study,
    *,
    length: int = _DEFAULT_DAYS,
    page: int = 1,
    error: str | None = None,
    pseudonyms: str = "",
) -> Response:
    now, model = int(time.time()), server.model(study.model_id)
    days = range(now // DAY_SECONDS - length + 1, now // DAY_SECONDS + 1)
    with server.database.read() as connection:
        people, withdrawn = _trends.list_people(connection, study, now)
        pages = max(1, -(-len(people) // _PEOPLE_ON_A_PAGE))
        page = min(page, pages)
        shown = people[(page - 1) * _PEOPLE_ON_A_PAGE : page * _PEOPLE_ON_A_PAGE]
        rows = [(person, _trends.read_trend(connection, study, model, person, days)) for person in shown]
    return render(
        request,
        "study.html",
        400 if error else 200,
        study=study,
        card=model.card,
        preview=study.preview(model.card),
        notice=NOTICE,
        phones=[person.phone for person in people],
        withdrawn=withdrawn,
        rows=rows,
        has_noise=study.epsilon is not None or any(trend.weeks for _, trend in rows),
        days=days,
        now=now,
        page=page,
        pages=pages,
        error=error,
        pseudonyms=pseudonyms,
    )
