"""What a link alone can ask of its server: the description, a model that is not bundled, a withdrawal."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from privsdk._core.errors import PrivsdkError
from privsdk._core.files import writing
from privsdk._core.model import describe_model
from privsdk._device.device import Device
from privsdk._device.enrolment import ModelMissing, pinned_model
from privsdk._device.transport import MAX_ANSWER_BYTES, Answer, Blocked, NoAnswer, Transport
from privsdk._protocol.description import (
    MAX_MODEL_FILE_BYTES,
    MODEL_FILES,
    StudyDescription,
    parse_description,
)
from privsdk._protocol.link import Link


class Withdrawn(PrivsdkError):
    """The study no longer has this participant."""


def fetch_description(link: Link) -> StudyDescription:
    with closing(Transport(link)) as transport:
        answer = _get(transport, link, "study", MAX_ANSWER_BYTES)
    if "format_version" not in answer.fields:
        raise Blocked(f"{link.server}: the answer is not the study's, perhaps a Wi-Fi login page; try again")
    return parse_description(answer.fields)


def describe_for(device: Device, link: Link) -> StudyDescription:
    """Like `fetch_description`, and clear the device if it holds a participant who has withdrawn."""
    try:
        return fetch_description(link)
    except Withdrawn:
        with device.transaction():
            if device.holds(link):
                device.forget()
        raise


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


def withdraw_link(link: Link) -> None:
    """For a participant whom this device does not hold."""
    with closing(Transport(link)) as transport, suppress(Withdrawn):
        _ask(link, lambda: transport.post("withdrawal", b""), 204)


def _get(transport: Transport, link: Link, route: str, max_bytes: int) -> Answer:
    answer = _ask(link, lambda: transport.get(route, max_bytes), 200)
    if len(answer.content) > max_bytes:
        raise Blocked(f"{link.server}: its answer is over {max_bytes / 1e6:.0f} MB; tell the study")
    return answer


def _ask(link: Link, request: Callable[[], Answer], expected_status: int) -> Answer:
    try:
        answer = request()
    except NoAnswer as error:
        raise Blocked(f"{link.server}: no answer ({error}); try again when you are online") from error
    if answer.token_problem:
        raise PrivsdkError(f"{link.server}: {answer.token_problem}")
    if answer.says(410, "withdrawn"):
        raise Withdrawn(f"{link.server}: this participant has withdrawn, and their data is deleted")
    if answer.status != expected_status:
        raise Blocked(f"{link.server}: {answer.describe()}; try again later")
    return answer
