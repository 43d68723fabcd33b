"""Reading forms, and naming a wrong value by its field's label."""

import os
import re
import shutil
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.datastructures import UploadFile

from privsdk._core import PrivsdkError
from privsdk._protocol import MAX_ENDPOINTS, StudyTask
from privsdk_server._store.secrets import new_token
from privsdk_server._studies.errors import InvalidField
from privsdk_server._studies.tasks import parse_tasks

UNLIMITED = 2**62
"""For a route that takes an `Upload`, which has its own limit and a message for it."""
MAX_DESIGN_BYTES = 2**20
"""Twenty long prompts in any script."""
LABELS = {
    "name": "Name",
    "consent": "Consent version",
    "contact": "Contact",
    "level": "What leaves the phone",
    "model": "Model",
    "tasks": "Tasks",
    "baseline_sessions": "Sessions in the baseline",
    "endpoints": "Endpoints",
    "false_flags": "People whom chance may flag in 180 days",
    "days": "Days that each person takes part",
    "listening": "Also listen in the background",
    "listen": "Listen for (seconds)",
    "every": "Out of every (seconds)",
    "epsilon": "ε for each period",
    "budget": "Total ε for each person",
    "period_hours": "Period (hours)",
    "clip": "Clipping radius",
    "cohort": "Planned participants",
    "kind": "Kind",
    "prompt": "What participants are asked",
    "language": "Language",
    "every_days": "Due every (days)",
    "seconds": "At most (seconds)",
    "note": "Note",
    "form": "Text of the form",
    "role": "Role",
    "site": "Site",
    "delete_on": "Date of deletion",
}
_TASK_FIELD = re.compile(r"task-([0-9]{1,3})-(\w+)")


async def _fields(request: Request) -> dict[str, str]:
    # Each route limits the size of its whole body.
    async with request.form(max_files=0, max_part_size=UNLIMITED) as form:
        return {key: str(value) for key, value in form.items()}


Fields = Annotated[dict[str, str], Depends(_fields)]
"""Put this parameter after the researcher or the study, so that no stranger's form is read."""


class Upload:
    def __init__(self, request: Request, max_bytes: int) -> None:
        self.fields: dict[str, str] = {}
        self.files: dict[str | None, UploadFile] = {}
        self._max_bytes = max_bytes
        # Browsers always say the length of a form, and the server holds them to it.
        self._fits = int(request.headers.get("content-length", max_bytes + 1)) <= max_bytes

    @contextmanager
    def saved(self, names: dict[str | None, str], what: str) -> Iterator[Path]:
        """Yield a folder in which the files have the new `names`. No message names the folder."""
        if not self._fits:
            raise PrivsdkError(f"{what} is larger than {self._max_bytes >> 20} MiB; choose a smaller one")
        with tempfile.TemporaryDirectory() as folder:
            try:
                for sent, name in names.items():
                    if sent not in self.files:
                        raise PrivsdkError(f"{name} is missing; choose {', '.join(names.values())}")
                    with Path(folder, name).open("wb") as copy:
                        shutil.copyfileobj(self.files[sent].file, copy)
                yield Path(folder)
            except PrivsdkError as error:
                raise PrivsdkError(str(error).replace(folder + os.sep, "").replace(folder, what)) from error

    @classmethod
    def of(cls, max_bytes: int) -> object:
        """Return a dependency. As a parameter, FastAPI would spool the files before it checks the sign-in."""

        async def read(request: Request) -> AsyncIterator[Upload]:
            upload = cls(request, max_bytes)
            if not upload._fits:
                yield upload
                return
            async with request.form() as form:
                for key, value in form.multi_items():
                    if isinstance(value, UploadFile):
                        upload.files[value.filename] = value
                    else:
                        upload.fields[key] = value
                yield upload

        return Depends(read)


def form_key(fields: dict[str, str]) -> str:
    """Each form carries a random key, by which a second click or a reload is known. A script needs none."""
    key = fields.get("key", "")
    return key if re.fullmatch("[A-Za-z0-9_-]{43}", key) else new_token()


def typed_tasks(fields: dict[str, str]) -> list[dict[str, str]]:
    """Return the form's tasks as they were typed, without the empty and the removed ones."""
    rows: dict[int, dict[str, str]] = defaultdict(dict)
    for key, value in fields.items():
        if match := _TASK_FIELD.fullmatch(key):
            rows[int(match[1])][match[2]] = value
    kept = (rows[number] for number in sorted(rows) if not rows[number].pop("remove", ""))
    return [row for row in kept if any(row.get(key, "").strip() for key in ("kind", "name", "prompt"))]


def tasks_of(fields: dict[str, str]) -> list[StudyTask] | None:
    """Return None if the form has no fields for tasks."""
    return parse_tasks(typed_tasks(fields)) if any(map(_TASK_FIELD.fullmatch, fields)) else None


def endpoints_of(fields: Mapping[str, Any]) -> str | None:
    """Return them as lines, or None if the form has no fields for them."""
    if "endpoint-1" not in fields:
        return None
    rows = (
        (fields.get(f"endpoint-{n}"), fields.get(f"endpoint-task-{n}", "").strip())
        for n in range(1, MAX_ENDPOINTS + 1)
    )
    return "\n".join(f"{measure}:{task}" if task else measure for measure, task in rows if measure)


def explain(error: PrivsdkError) -> str:
    if not isinstance(error, InvalidField) or error.field not in LABELS:
        return str(error)
    return f"{f'Task {error.task}, ' if error.task else ''}{LABELS[error.field]}: {error.cause}"
