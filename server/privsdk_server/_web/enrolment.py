"""Enrolling, and handing out links."""

import base64
from collections.abc import Sequence
from typing import Annotated

import segno
from fastapi import APIRouter, Request, Response
from pydantic import TypeAdapter, ValidationError

from privsdk._core import PrivsdkError
from privsdk._protocol import Link
from privsdk._tables import csv_chunks
from privsdk_server._api.context import Server, ServerParameter
from privsdk_server._store.secrets import digest
from privsdk_server._studies import enrolment
from privsdk_server._studies.consent import form_text
from privsdk_server._studies.enrolment_table import (
    EnrolmentTable,
    parse_enrolment_table,
    read_enrolment_table,
)
from privsdk_server._studies.links import enrolled_in
from privsdk_server._studies.pseudonyms import parse_pseudonyms
from privsdk_server._studies.study import Study, lock_study
from privsdk_server._web import forms
from privsdk_server._web.access import OwnStudy, needs
from privsdk_server._web.join import why_not_built
from privsdk_server._web.rendering import redirect, render_study

router = APIRouter(prefix="/studies/{study_id}")
MAX_LINKS = 500
MAX_TABLE_BYTES = 4 * 2**20
_MAX_CONFIRMATION_BYTES = 60 * 2**20
_MAX_QR_BYTES = 2953
_TABLE = "the table"
_ROWS = TypeAdapter(list[dict[str, str]])


@router.get("/enrol")
@needs("enrol", trail=None)
def show(request: Request, study: OwnStudy) -> Response:
    return _page(request, study)


@router.post("/participants")
@needs("enrol", trail=None)
def enrol(request: Request, server: ServerParameter, study: OwnStudy, form: forms.Fields) -> Response:
    typed = form.get("pseudonyms", "")
    try:
        names = parse_pseudonyms([typed])
        if not 0 < len(names) <= MAX_LINKS:
            raise PrivsdkError(f"give 1 to {MAX_LINKS} pseudonyms, one a line")
        with server.database.write(study.access.actor) as connection:
            withdrawn = enrolment.withdrawn_among(connection, study, names)
            # After one of them withdrew, a reload must still show the others' links.
            staying = [name for name in names if name not in withdrawn] or names
            links = enrolment.enrol_all(connection, study, staying, server.url, forms.form_key(form))
    except PrivsdkError as error:
        return _page(request, study, str(error), typed)
    return links_page(request, study, links, "Enrolled.", withdrawn)


@router.post("/table", max_body_size=forms.UNLIMITED)
@needs("enrol", trail=None)
def enrol_table(
    request: Request,
    server: ServerParameter,
    study: OwnStudy,
    upload: Annotated[forms.Upload, forms.Upload.of(MAX_TABLE_BYTES)],
) -> Response:
    try:
        with upload.saved({next(iter(upload.files), ""): _TABLE}, _TABLE) as folder:
            table = read_enrolment_table(folder / _TABLE, _enrolled(server, study))
        return _enrol_or_ask(request, server, study, table, {"key": forms.form_key(upload.fields)})
    except PrivsdkError as error:
        return _page(request, study, str(error))


@router.post("/confirm-table", max_body_size=_MAX_CONFIRMATION_BYTES)
@needs("enrol", trail=None)
def confirm_table(request: Request, server: ServerParameter, study: OwnStudy, form: forms.Fields) -> Response:
    """The table comes back in the form, so that nothing unconfirmed is ever stored, and is checked again."""
    try:
        try:
            rows = _ROWS.validate_json(form.get("rows", ""))
        except ValidationError as error:
            raise PrivsdkError("the table did not come back whole; choose it again") from error
        table = parse_enrolment_table(enumerate(rows, 2), _TABLE, _enrolled(server, study))
        return _enrol_or_ask(request, server, study, table, form)
    except PrivsdkError as error:
        return _page(request, study, str(error))


def _enrolled(server: Server, study: Study) -> dict[str, str]:
    with server.database.read() as connection:
        return enrolled_in(connection, study)


def _enrol_or_ask(
    request: Request, server: Server, study: Study, table: EnrolmentTable, form: dict[str, str]
) -> Response:
    """Further columns are chosen first, and changes are made only if these very ones were shown."""
    chosen = table.taking([name for name in table.covariates if f"take-{name}" in form])
    with server.database.write(study.access.actor) as connection:
        study = lock_study(connection, study)
        withdrawn = enrolment.withdrawn_among(connection, study, table.people)
        new = len(table.people.keys() - enrolled_in(connection, study).keys()) - len(withdrawn)
        if new > MAX_LINKS:
            raise PrivsdkError(f"the table has more than {MAX_LINKS} new people; split it")
        changes = enrolment.changes_by(connection, study, table)
        shown = digest(repr(changes))
        has_choices = "shown" not in form and bool(table.covariates or table.refused)
        is_unseen = form.get("shown") != shown and bool(enrolment.changes_by(connection, study, chosen))
        must_ask = has_choices or is_unseen
        key = forms.form_key(form)
        links = {} if must_ask else enrolment.enrol_table(connection, study, chosen, server.url, key)
    if must_ask:
        if changes:
            server.database.record(study.access.actor, study.id, "compared a table with what is stored")
        rows = _ROWS.dump_json([{"pseudonym": name} | cells for name, cells in table.people.items()])
        plan = {"new": new, "withdrawn": withdrawn, "changes": changes, "shown": shown, "rows": rows.decode()}
        return render_study(request, study, "confirm_table.html", table=table, chosen=chosen, **plan)
    if not links and not withdrawn:
        return redirect(request, f"/studies/{study.id}?done=assigned")
    return links_page(request, study, links, "The table is taken.", withdrawn)


def links_page(
    request: Request, study: Study, links: dict[str, Link], message: str, withdrawn: Sequence[str] = ()
) -> Response:
    texts = {pseudonym: link.format() for pseudonym, link in links.items()}
    # Searching for the best mask is most of the time that a code takes.
    codes = {
        text: segno.make(text, error="L", mask=2).svg_data_uri(light="white")
        for text in texts.values()
        if len(text) <= _MAX_QR_BYTES
    }
    # The server cannot make the links again, so the page carries its own download.
    table = base64.b64encode(b"".join(csv_chunks([("pseudonym", "link"), *texts.items()], bom=True))).decode()
    values = {"links": texts, "codes": codes, "table": table, "message": message, "withdrawn": withdrawn}
    return render_study(request, study, "links.html", not_built=why_not_built(), **values)


def _page(request: Request, study: Study, error: str | None = None, pseudonyms: str = "") -> Response:
    values = {"error": error, "pseudonyms": pseudonyms, "max_bytes": MAX_TABLE_BYTES}
    with request.app.state.server.database.read() as connection:
        has_form = form_text(connection, study.id, study.consent) is not None
    return render_study(request, study, "enrol.html", not_built=why_not_built(), has_form=has_form, **values)
