"""A study's list of participants, its arms side by side, and its exports."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from privsdk_server._api.context import Server, ServerParameter
from privsdk_server._results.analysis.slopes import likely_control
from privsdk_server._results.arms import group_people
from privsdk_server._results.clinical.stored import compare_scores, scores_of
from privsdk_server._results.export import Export, export
from privsdk_server._results.person import withdrawn_ids
from privsdk_server._studies.days import DAY_SECONDS
from privsdk_server._studies.study import Study
from privsdk_server._web.access import OwnStudy, needs
from privsdk_server._web.listing import GROUPS, Listing, TaskQuery
from privsdk_server._web.rendering import HEADERS, render_study

router = APIRouter(prefix="/studies/{study_id}")


@router.get("")
@needs("view", trail="viewed the list")
def show(
    request: Request, server: ServerParameter, study: OwnStudy, listing: Annotated[Listing, Query()]
) -> Response:
    now, results = int(time.time()), server.results(study)
    days, size = range(now // DAY_SECONDS - listing.days + 1, now // DAY_SECONDS + 1), results.people_per_page
    results.catch_up()
    with server.database.read() as connection:
        people = results.people(connection, now)
        withdrawn = len(withdrawn_ids(connection, study))
        found = listing.select(people, results.measures())
        pages = max(1, -(-len(found) // size))
        listing.page = min(listing.page, pages)
        shown = found[(listing.page - 1) * size : listing.page * size]
        view = results.study_view(connection, people, shown, days)
    return render_study(
        request,
        study,
        "study.html",
        listing=listing,
        counts={name: sum(map(belongs, people)) for name, belongs in GROUPS.items()},
        withdrawn=withdrawn,
        has_groups=any(one.row.arm or one.row.site for one in people),
        found=len(found),
        people=shown,
        pages=pages,
        days=days,
        **view,
    )


@router.get("/arms")
@needs("view", trail="viewed the arms")
def arms(
    request: Request,
    server: ServerParameter,
    study: OwnStudy,
    task: TaskQuery = None,
    control: Annotated[str, Query(max_length=100)] = "",
) -> Response:
    now, results = int(time.time()), server.results(study)
    results.catch_up()
    with server.database.read() as connection:
        people = results.people(connection, now)
        arms, sites = (group_people(people, column) for column in ("arm", "site"))
        control = control if control and control in arms else likely_control(list(arms))
        view = results.arms_view(connection, arms, control, task, now)
        scores = scores_of(connection, study, people)
    view = {"task": None, "tasks": [], "endpoints": [], "control": control} | view
    view["score_comparisons"] = compare_scores(arms, control, scores)
    tallies = {"Arm": arms} | ({"Site": sites} if any(sites) else {})
    return render_study(request, study, "arms.html", tallies=tallies, arms=list(arms), **view)


@router.get("/exports")
@needs("export", trail=None)
def exports(request: Request, study: OwnStudy) -> Response:
    return render_study(request, study, "exports.html")


@router.get("/export.csv")
@needs("export", trail=None)
def table(server: ServerParameter, study: OwnStudy, vectors: bool = False) -> Response:
    return _download(server, study, "vectors.csv" if vectors else "records.csv")


@router.get("/dictionary.csv")
@needs("export", trail=None)
def dictionary(server: ServerParameter, study: OwnStudy) -> Response:
    return _download(server, study, "dictionary.csv")


@router.get("/vectors.parquet")
@needs("export", trail=None)
def compact_vectors(server: ServerParameter, study: OwnStudy) -> Response:
    return _download(server, study, "vectors.parquet")


def _download(server: Server, study: Study, what: Export) -> Response:
    server.database.record(study.access.actor, study.id, "exported", "", what)
    chunks = export(server.results(study), what)
    name, suffix = what.split(".")
    headers = HEADERS | {"Content-Disposition": f'attachment; filename="{name}-{study.id[:8]}.{suffix}"'}
    media_type = "text/csv" if suffix == "csv" else "application/vnd.apache.parquet"
    return StreamingResponse(chunks, headers=headers, media_type=media_type)
