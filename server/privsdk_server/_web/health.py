"""`/healthz`, for a monitor or a load balancer. Anyone can ask, so the causes go only to the log."""

import logging
import tempfile

import sqlalchemy as sa
from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from privsdk._core import PrivsdkError
from privsdk_server._api.context import Server, ServerParameter
from privsdk_server._api.routes import NO_STORE
from privsdk_server._store.schema import rates
from privsdk_server._web.access import needs

router = APIRouter()
_log = logging.getLogger("privsdk")


@router.api_route("/healthz", methods=["GET", "HEAD"])
@needs("nothing", trail=None)
def health(server: ServerParameter) -> Response:
    states = {}
    for part, check in {"database": _check_database, "withdrawals": _check_folder}.items():
        try:
            check(server)
            states[part] = "ok"
        except (PrivsdkError, OSError, sa.exc.SQLAlchemyError) as error:
            _log.error("health of the %s: %s", part, str(getattr(error, "orig", error)).partition("\n")[0])
            states[part] = "failing"
    return JSONResponse(states, 503 if "failing" in states.values() else 200, NO_STORE)


def _check_database(server: Server) -> None:
    # Open connections go on writing to a file that has been deleted.
    if server.database.file:
        server.database.file.stat()
    # This changes no row, and fails on a database that can only be read.
    with server.database.write() as connection:
        connection.execute(rates.delete().where(sa.false()))


def _check_folder(server: Server) -> None:
    server.withdrawals.check()
    with tempfile.TemporaryFile(dir=server.withdrawals.folder, buffering=0) as file:
        file.write(b"ok")
