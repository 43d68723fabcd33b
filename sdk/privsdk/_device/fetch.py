"""What a device reads from its study's server: the description, and a model that is not bundled."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from privsdk._core.errors import PrivsdkError
from privsdk._core.files import writing
from privsdk._core.model import describe_model
from privsdk._core.records.description import (
    MAX_MODEL_FILE_BYTES,
    MODEL_FILES,
    StudyDescription,
    parse_description,
)
from privsdk._core.records.link import Link
from privsdk._device.enrolment import ModelMissing, pinned_model
from privsdk._device.transport import MAX_ANSWER_BYTES, Answer, Blocked, NoAnswer, Transport


def fetch_description(link: Link) -> StudyDescription:
    with closing(Transport(link)) as transport:
        answer = _get(transport, link, "study", MAX_ANSWER_BYTES)
    if "format_version" not in answer.fields:
        raise Blocked(f"{link.server}: the answer is not the study's, perhaps a Wi-Fi login page; try again")
    return parse_description(answer.fields)


def fetch_model(link: Link, folder: Path) -> None:
    """Replace `folder` with the study's model, but only if that has the id and the hash in the link."""
    wanted = describe_model(link.model, link.hash)
    way_out = "enrol with --model and the folder that the study gave you"
    try:
        with closing(Transport(link)) as transport:
            files = {
                name: _get(transport, link, f"model/{name}", MAX_MODEL_FILE_BYTES) for name in MODEL_FILES
            }
    except Blocked as error:
        raise ModelMissing(f"cannot fetch the study's model {wanted} from {error}, or {way_out}") from error
    with writing(folder.with_name("any")), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        (fetched := Path(scratch, folder.name)).mkdir()
        for name, answer in files.items():
            (fetched / name).write_bytes(answer.content)
        try:
            pinned_model(link, str(fetched))
        except ModelMissing as error:
            raise ModelMissing(
                f"{link.server}: what it sent is not the model {wanted}; tell the study, or {way_out}"
            ) from error
        shutil.rmtree(folder, ignore_errors=True)
        fetched.rename(folder)


def _get(transport: Transport, link: Link, route: str, max_bytes: int) -> Answer:
    try:
        answer = transport.get(route, max_bytes)
    except NoAnswer as error:
        raise Blocked(f"{link.server}: no answer ({error}); try again when you are online") from error
    if answer.says(401, "invalid_token"):
        raise PrivsdkError(f"{link.server}: this link is revoked or unknown; ask the study for a new one")
    if answer.says(410, "withdrawn"):
        raise PrivsdkError(f"{link.server}: this participant has withdrawn; ask the study for a new link")
    if answer.status != 200:
        raise Blocked(f"{link.server}: {answer.describe()}; try again later")
    if len(answer.content) > max_bytes:
        raise Blocked(f"{link.server}: its answer is over {max_bytes / 1e6:.0f} MB; tell the study")
    return answer
