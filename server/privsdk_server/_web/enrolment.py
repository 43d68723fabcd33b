"""Enrolling, and handing out links."""

import base64
from typing import Annotated

import segno
from fastapi import APIRouter, Request, Response

from privsdk._core import Link, PrivsdkError
from privsdk_server import _participants
from privsdk_server._context import ServerParameter
from privsdk_server._pseudonyms import parse_pseudonyms
from privsdk_server._roster import read_roster
from privsdk_server._spreadsheet import as_text, csv_chunks
from privsdk_server._studies import Study
from privsdk_server._web import forms
from privsdk_server._web.access import OwnStudy
from privsdk_server._web.rendering import redirect, render_study

router = APIRouter(prefix="/studies/{study_id}")
MAX_LINKS = 500
MAX_TABLE_BYTES = 4 * 2**20
_MAX_QR_BYTES = 2953


@router.get("/enrol")
def show(request: Request, study: OwnStudy) -> Response:
    return _page(request, study)


@router.post("/participants")
def enrol(request: Request, server: ServerParameter, study: OwnStudy, form: forms.Fields) -> Response:
    typed = form.get("pseudonyms", "")
    try:
        names = parse_pseudonyms([typed])
        if not 0 < len(names) <= MAX_LINKS:
            raise PrivsdkError(f"give 1 to {MAX_LINKS} pseudonyms, one a line")
        with server.database.write() as connection:
            links = _participants.enrol_all(connection, study, names, server.url, forms.form_key(form))
    except PrivsdkError as error:
        return _page(request, study, str(error), typed)
    return links_page(request, study, links, "Enrolled.")


@router.post("/table", max_body_size=forms.UNLIMITED)
def enrol_table(
    request: Request,
    server: ServerParameter,
    study: OwnStudy,
    upload: Annotated[forms.Upload, forms.Upload.of(MAX_TABLE_BYTES)],
) -> Response:
    try:
        with upload.saved({next(iter(upload.files), ""): "the table"}, "the table") as folder:
            roster = read_roster(folder / "the table")
        key = forms.form_key(upload.fields)
        with server.database.write() as connection:
            links = _participants.enrol_roster(connection, study, roster, server.url, key)
            if len(links) > MAX_LINKS:
                raise PrivsdkError(f"the table has more than {MAX_LINKS} new people; split it")
    except PrivsdkError as error:
        return _page(request, study, str(error))
    if not links:
        return redirect(request, f"/studies/{study.id}?done=assigned")
    return links_page(request, study, links, "Enrolled, and everyone in the table has their arm and site.")


def links_page(request: Request, study: Study, links: dict[str, Link], message: str) -> Response:
    texts = {pseudonym: link.format() for pseudonym, link in links.items()}
    # Searching for the best mask is most of the time that a code takes.
    codes = {
        text: segno.make(text, error="L", mask=2).svg_data_uri(light="white")
        for text in texts.values()
        if len(text) <= _MAX_QR_BYTES
    }
    # The server cannot make the links again, so the page carries its own download.
    rows = [("pseudonym", "link"), *((as_text(name), text) for name, text in texts.items())]
    table = base64.b64encode(b"".join(csv_chunks(rows))).decode()
    return render_study(request, study, "links.html", links=texts, codes=codes, table=table, message=message)


def _page(request: Request, study: Study, error: str | None = None, pseudonyms: str = "") -> Response:
    return render_study(
        request, study, "enrol.html", error=error, pseudonyms=pseudonyms, max_bytes=MAX_TABLE_BYTES
    )
