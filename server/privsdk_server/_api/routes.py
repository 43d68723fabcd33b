"""The routes of docs/reference/protocol.md."""

from datetime import UTC, datetime
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import AwareDatetime, BaseModel, Field

from privsdk._core import Model
from privsdk._protocol import (
    MODEL_FILES,
    RECORD_VERSIONS,
    STATE_HEADER,
    Consent,
    DeviceState,
    NoisyChangeRecord,
    Record,
    SessionRecord,
    StudyDescription,
)
from privsdk_server._api.context import ServerParameter
from privsdk_server._api.ingest import (
    MAX_BATCH_RECORDS,
    MAX_BODY_BYTES,
    Receipt,
    Rejection,
    ingest,
    withdrawn,
)
from privsdk_server._store.trail import PARTICIPANT
from privsdk_server._studies import consent, moves, stopping
from privsdk_server._studies.days import date_of
from privsdk_server._studies.errors import Refusal, not_found
from privsdk_server._studies.links import Bearer, authenticate, link_in_words
from privsdk_server._studies.models import is_unsealed
from privsdk_server._studies.rates import spend

NO_STORE = {"Cache-Control": "no-store"}
"""On every answer. A browser's cache ignores the token, and would give one person's answer to another."""


async def _forbid_caching(response: Response) -> None:
    response.headers.update(NO_STORE)


router = APIRouter(prefix="/v1", dependencies=[Depends(_forbid_caching)])
_BYTES = "application/octet-stream"
_SCHEMAS = "#/components/schemas/"
_Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


class Batch(BaseModel):
    records: list[Record | SessionRecord | NoisyChangeRecord] = Field(max_length=MAX_BATCH_RECORDS)


class Agreement(BaseModel):
    version: str
    with_text: bool = Field(strict=True)
    """Whether the participant was shown the form's text."""
    agreed_at: AwareDatetime | None = None


class Error(BaseModel):
    error: str
    message: str


class InvalidToken(Error):
    replaced: bool
    """Whether the participant has a newer link."""


class RejectedRecords(Error):
    rejected: list[Rejection]


def batch_schemas() -> dict[str, Any]:
    """The upload reads its own body, so FastAPI does not find these."""
    schema = Batch.model_json_schema(ref_template=_SCHEMAS + "{model}")
    return schema.pop("$defs") | {"Batch": schema}


def _errors(*statuses: int) -> dict[int | str, dict[str, Any]]:
    special = {401: InvalidToken, 422: RejectedRecords}
    return {status: {"model": special.get(status, Error)} for status in statuses}


def _bearer(server: ServerParameter, credentials: _Credentials) -> Bearer:
    with server.database.read() as connection:
        return authenticate(connection, credentials.credentials if credentials else "")


def _participant(bearer: Annotated[Bearer, Depends(_bearer)]) -> Bearer:
    if bearer.withdrawn:
        raise withdrawn()
    return bearer


def _uploader(server: ServerParameter, bearer: Annotated[Bearer, Depends(_participant)]) -> Bearer:
    spend(server.database, bearer.participant, server.uploads_per_minute, "uploads")
    return bearer


@router.get("/study", responses=_errors(401, 410, 503))
def describe_study(
    server: ServerParameter, bearer: Annotated[Bearer, Depends(_participant)]
) -> StudyDescription:
    """The study's name, contact, tasks and consent form, and when it ends for this participant."""
    study = bearer.study
    last_day = study.last_day(bearer.enrolled_at)
    with server.database.read() as connection:
        text = consent.form_text(connection, study.id, bearer.consent)
        agreed = consent.agreement_to(connection, bearer.participant, bearer.consent)
    agreed_at = datetime.fromtimestamp(agreed.agreed_at, UTC) if agreed else None
    return StudyDescription(
        consent=Consent(version=bearer.consent, text=text, agreed_at=agreed_at),
        delete_on=date_of(study.delete_on) if study.delete_on else None,
        can_stop=True,
        stopped=bearer.stopped,
        closed=bearer.stopped or study.is_over(bearer.enrolled_at),
        last_day=date_of(last_day) if last_day else None,
        started=bearer.started,
        tasks=moves.tasks_for(study, study.model_name),
        moves=moves.described_moves(study),
        record_versions=list(RECORD_VERSIONS),
        unsealed=is_unsealed(server.model(study.model_id)),
        **study.model_dump(include={"name", "contact", "baseline_sessions", "listening", "days"}),
    )


@router.get(
    "/model/{file}",
    response_class=Response,
    responses={200: {"content": {_BYTES: {}}}} | _errors(401, 404, 410, 429, 503),
)
def download_model(
    file: Annotated[str, Path(json_schema_extra={"enum": list(MODEL_FILES)})],
    server: ServerParameter,
    bearer: Annotated[Bearer, Depends(_participant)],
) -> Response:
    """One of the three files of the study's model."""
    model = server.model(bearer.study.model_id)
    if file not in MODEL_FILES or not isinstance(model, Model):
        raise not_found("file")
    spend(server.database, bearer.participant, server.uploads_per_minute, "requests")
    files = dict(zip(MODEL_FILES, (model.card.model_dump_json().encode(), *model.graph_files), strict=True))
    return Response(files[file], headers=NO_STORE, media_type=_BYTES)


@router.post(
    "/records",
    responses=_errors(400, 401, 403, 410, 413, 422, 429, 503),
    openapi_extra={
        "requestBody": {
            "required": True,
            "content": {"application/json": {"schema": {"$ref": _SCHEMAS + "Batch"}}},
        }
    },
)
async def upload(
    request: Request, server: ServerParameter, bearer: Annotated[Bearer, Depends(_uploader)]
) -> Receipt:
    """Store all of a batch or none of it. Resending is safe, and an empty batch is a heartbeat."""
    body, said = await _read_body(request), request.headers.get(STATE_HEADER)
    state = said if said in get_args(DeviceState) else None
    return await run_in_threadpool(lambda: ingest(server.results(bearer.study), bearer, body, state))


@router.post(
    "/consent", status_code=204, responses=_errors(400, 401, 409, 410, 413, 429, 503), max_body_size=2**12
)
def agree(
    server: ServerParameter, bearer: Annotated[Bearer, Depends(_participant)], agreement: Agreement
) -> None:
    """Record that the participant agreed to their link's version of the consent form."""
    if agreement.version != bearer.consent:
        raise Refusal(409, "wrong_consent", f"this link is for the consent version {bearer.consent}")
    spend(server.database, bearer.participant, server.uploads_per_minute, "requests")
    said_at = agreement.agreed_at.timestamp() if agreement.agreed_at else 0
    with server.database.write(PARTICIPANT) as connection:
        consent.agree(
            connection, bearer.study.id, bearer.participant, bearer.consent, agreement.with_text, said_at
        )


@router.post("/stop", status_code=204, responses=_errors(401, 410, 429, 503))
def stop(server: ServerParameter, bearer: Annotated[Bearer, Depends(_participant)]) -> None:
    """Leave the study for good, and let it keep what was sent."""
    if bearer.stopped:
        spend(server.database, bearer.participant, server.uploads_per_minute, "requests")
    stopping.stop(server.database, server.withdrawals, bearer.study.id, bearer.participant, PARTICIPANT)


@router.post("/withdrawal", status_code=204, responses=_errors(401, 503))
def withdraw(server: ServerParameter, bearer: Annotated[Bearer, Depends(_bearer)]) -> None:
    """Delete the participant's records and pseudonym, for good."""
    if not bearer.withdrawn:
        with server.database.read() as connection:
            how = link_in_words(connection, bearer)
        server.withdrawals.withdraw(bearer.participant, PARTICIPANT, how)


async def _read_body(request: Request) -> bytearray:
    """Runs after the token and the rate are checked, so that a stranger's body is never held."""
    too_large = Refusal(413, "too_large", f"a body holds at most {MAX_BODY_BYTES} bytes")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return body
