"""What every route of one worker shares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Request

from privsdk_server._results.interface import Results
from privsdk_server._results.kinds import results_of
from privsdk_server._store.database import Database
from privsdk_server._store.withdrawals import Withdrawals
from privsdk_server._studies.models import Pinned
from privsdk_server._studies.study import Study


@dataclass(frozen=True)
class Server:
    database: Database
    withdrawals: Withdrawals
    model: Callable[[str], Pinned]
    url: str
    """Where phones and browsers reach it, without a final slash."""
    uploads_per_minute: int

    @property
    def root(self) -> str:
        """The path that a proxy takes off each request."""
        return urlsplit(self.url).path

    def results(self, study: Study) -> Results:
        return results_of(self.database, study, self.model(study.model_id))


async def _server(request: Request) -> Server:
    return request.app.state.server


ServerParameter = Annotated[Server, Depends(_server)]
