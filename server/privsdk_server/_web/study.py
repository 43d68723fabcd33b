"""The study page, with its list of participants, and the exports."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from privsdk._core import FALSE_LASTING_SHARE, Model
from privsdk_server._api.context import Server, ServerParameter
from privsdk_server._results.change.pending import catch_up
from privsdk_server._results.change.summary import expected_by_chance
from privsdk_server._results.export import Export, export
from privsdk_server._results.person import list_people, withdrawn_ids
from privsdk_server._results.vectors.scores import read_cohort, read_scores
from privsdk_server._studies.days import DAY_SECONDS
from privsdk_server._studies.study import Study
from privsdk_server._web.access import OwnStudy
from privsdk_server._web.listing import GROUPS, Listing
from privsdk_server._web.rendering import HEADERS, render_study

router = APIRouter(prefix="/studies/{study_id}")
_ROWS_WITH_CHARTS, _ROWS = 50, 200


@router.get("")
def show(
    request: Request, server: ServerParameter, study: OwnStudy, listing: Annotated[Listing, Query()]
) -> Response:
    catch_up(server.database, study.id)
    now, model = int(time.time()), server.model(study.model_id)
    days = range(now // DAY_SECONDS - listing.days + 1, now // DAY_SECONDS + 1)
    titles = {} if isinstance(model, Model) else {one.name: one.title for one in model.measures}
    size = _ROWS_WITH_CHARTS if isinstance(model, Model) else _ROWS
    trends, cohort = {}, None
    with server.database.read() as connection:
        people = list_people(connection, study, now)
        withdrawn = len(withdrawn_ids(connection, study))
        found = listing.select(people, titles)
        pages = max(1, -(-len(found) // size))
        listing.page = min(listing.page, pages)
        shown = found[(listing.page - 1) * size : listing.page * size]
        if isinstance(model, Model):
            trends = {one.id: read_scores(connection, model, one, days) for one in shown}
            cohort = read_cohort(connection, study, model, people, days) if study.epsilon else None
    return render_study(
        request,
        study,
        "study.html",
        listing=listing,
        counts={name: sum(map(belongs, people)) for name, belongs in GROUPS.items()},
        withdrawn=withdrawn,
        has_groups=any(one.row.arm or one.row.site for one in people),
        flags=sum(len(one.summary.flags) for one in people),
        chance_flags=sum(expected_by_chance(one.summary) for one in people),
        chance_share=FALSE_LASTING_SHARE,
        found=len(found),
        people=shown,
        pages=pages,
        trends=trends,
        cohort=cohort,
        days=days,
    )


@router.get("/exports")
def exports(request: Request, study: OwnStudy) -> Response:
    return render_study(request, study, "exports.html")


@router.get("/export.csv")
def table(server: ServerParameter, study: OwnStudy, vectors: bool = False) -> Response:
    return _download(server, study, "vectors.csv" if vectors else "records.csv")


@router.get("/dictionary.csv")
def dictionary(server: ServerParameter, study: OwnStudy) -> Response:
    return _download(server, study, "dictionary.csv")


@router.get("/vectors.parquet")
def compact_vectors(server: ServerParameter, study: OwnStudy) -> Response:
    return _download(server, study, "vectors.parquet")


def _download(server: Server, study: Study, what: Export) -> Response:
    chunks = export(server.database, study, server.model(study.model_id), what)
    name, suffix = what.split(".")
    headers = HEADERS | {"Content-Disposition": f'attachment; filename="{name}-{study.id[:8]}.{suffix}"'}
    media_type = "text/csv" if suffix == "csv" else "application/vnd.apache.parquet"
    return StreamingResponse(chunks, headers=headers, media_type=media_type)
