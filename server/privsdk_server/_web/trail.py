"""A study's audit trail, as a page and as a file."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from privsdk._core import PrivsdkError
from privsdk._tables import clean_name
from privsdk_server._api.context import Server, ServerParameter
from privsdk_server._store.trail_review import Line, Review, review
from privsdk_server._studies.enrolment import ASSIGNED
from privsdk_server._studies.links import ENROLLED, enrolled_in
from privsdk_server._studies.study import Study
from privsdk_server._web.access import OwnStudy, needs
from privsdk_server._web.rendering import HEADERS, render_study

router = APIRouter(prefix="/studies/{study_id}")
_LINES_PER_PAGE = 100


@router.get("/trail")
@needs("manage", trail=None)
def show(
    request: Request,
    server: ServerParameter,
    study: OwnStudy,
    search: Annotated[str, Query(max_length=200)] = "",
    page: Annotated[int, Query(ge=1)] = 1,
) -> Response:
    """The pseudonyms come from the study as it is now, so a withdrawal takes them off this page."""
    found = _review(server, study)
    with server.database.read() as connection:
        names = {participant: name for name, participant in enrolled_in(connection, study).items()}
    words = clean_name(search).casefold().split()
    lines = [line for line in reversed(found.lines) if not words or _mentions(line, words, names)]
    pages = max(1, -(-len(lines) // _LINES_PER_PAGE))
    start = (min(page, pages) - 1) * _LINES_PER_PAGE
    view = {"search": search, "number": min(page, pages), "pages": pages, "found": len(lines), "names": names}
    shown = lines[start : start + _LINES_PER_PAGE]
    return render_study(request, study, "trail.html", review=found, lines=shown, **view)


@router.get("/trail.csv")
@needs("manage", trail=None)
def download(server: ServerParameter, study: OwnStudy) -> Response:
    headers = HEADERS | {"Content-Disposition": f'attachment; filename="trail-{study.id[:8]}.csv"'}
    return StreamingResponse(_review(server, study).csv(bom=True), headers=headers, media_type="text/csv")


def _review(server: Server, study: Study) -> Review:
    try:
        server.withdrawals.check()
        folder = server.withdrawals.folder
    except PrivsdkError:
        folder = None
    found = review(server.database, folder, study.id)
    return replace(found, lines=list(map(_blind, found.lines))) if study.access.blinded else found


def _blind(line: Line) -> Line:
    """Who was given a dose can tell an arm, and so can the order of a table that was sorted by arm.

    A hash would confirm a guess at who it was.
    """
    hidden = {"participant_id": "", "detail": ""} if line.entry.action in (ASSIGNED, ENROLLED) else {}
    return line._replace(entry=line.entry._replace(hash="", **hidden))  # type: ignore[arg-type]


def _mentions(line: Line, words: list[str], names: dict[str, str]) -> bool:
    shown = line.time, *line.entry[3:], line.check, names.get(line.entry.participant_id, "")
    # A short word would be found in many a hash.
    text = " ".join(str(cell) for cell in shown if cell != line.entry.hash).casefold()
    return all(word in text or word == line.entry.hash for word in words)
