"""What a link alone can ask of its server: the description, a model, consent, a withdrawal."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from privsdk._core.errors import PrivsdkError
from privsdk._core.files import writing
from privsdk._core.model import describe_model
from privsdk._device.device import Device
from privsdk._device.transport import MAX_ANSWER_BYTES, Blocked, NoAnswer, Response, Transport, ask
from privsdk._protocol.description import (
    MAX_MODEL_FILE_BYTES,
    MODEL_FILES,
    StudyDescription,
    parse_description,
)
from privsdk._protocol.link import Link, parse_link
from privsdk._protocol.recorder import ModelMissing
from privsdk._vectors.recorder import pinned_model


class Withdrawn(PrivsdkError):
    """The study no longer has this participant."""


def describe(device: Device, link: str) -> StudyDescription:
    """Return the study's name, tasks and consent form, to show before `join`."""
    return describe_for(device, parse_link(link))


def join(device: Device, link: str, model: str | None = None, *, with_text: bool = False) -> None:
    """Join the study, or take a newer link to it. Ask for the participant's consent first.

    `with_text` tells the study that they were shown its form.
    """
    with prepare_joining(device, parse_link(link), model) as (model, study), device.transaction():
        device.enrol(link, model, study)
        device.agree(with_text)
    with closing(device.transport):
        send_agreement(device)


def send_agreement(device: Device) -> None:
    """Try once. Nothing depends on it, so a failure only leaves it for the next upload."""
    with device.transaction():
        link, agreement, study = device.link, device.agreement, device.description
        if not (agreement and device.is_agreement_due):
            return
        if study and not study.consent:
            return device.note_told("agreement")
    with suppress(NoAnswer, Blocked):
        answer = ask(device.transport, link, "consent", agreement.model_dump_json().encode())
        # An older server lacks the route, and one that refuses this agreement will not take it later.
        with device.transaction():
            if answer.status in (204, 400, 404, 405, 409) and device.agreement == agreement:
                device.note_told("agreement")


@contextmanager
def prepare_joining(
    device: Device, link: Link, model: str | None
) -> Iterator[tuple[str | None, StudyDescription | None]]:
    """Yield the model and the description for `Device.enrol`. A fetched model stays only if it joins."""
    device.admit(link)
    recorder = device.recorder_for(link)
    needs_download = recorder.needs_download(model)
    # Only the server knows which of two links is the newer, and it refuses the older one's token.
    is_other_token = device.is_enrolled and link.token != device.link.token
    try:
        study = describe_for(device, link)
    except Blocked:
        if recorder.needs_description or is_other_token:
            raise
        study = None
    try:
        if needs_download:
            fetch_model(device.transport, link, device.model_folder)
            model = str(device.model_folder)
        yield model, study
    finally:
        if needs_download and not device.is_enrolled:
            shutil.rmtree(device.model_folder, ignore_errors=True)


def describe_for(device: Device, link: Link) -> StudyDescription:
    """Fetch the study's description. Clear the device if it holds a participant who has withdrawn."""
    try:
        with closing(device.transport) as transport:
            answer = _get(transport, link, "study", MAX_ANSWER_BYTES)
    except Withdrawn:
        with device.transaction():
            if device.holds(link):
                device.forget()
        raise
    if "format_version" not in answer.fields:
        raise Blocked(f"{link.server}: the answer is not the study's, perhaps a Wi-Fi login page; try again")
    return parse_description(answer.fields)


def fetch_model(transport: Transport, link: Link, folder: Path) -> None:
    """Replace `folder` with the study's model, but only if that has the id and the hash in the link."""
    wanted = describe_model(link.model, link.hash)
    way_out = "enrol with --model and the folder that the study gave you"
    try:
        with closing(transport):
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


def withdraw_link(transport: Transport, link: Link) -> None:
    """For a participant whom this device does not hold."""
    with closing(transport), suppress(Withdrawn):
        _expect(link, lambda: ask(transport, link, "withdrawal", b""), 204)


def _get(transport: Transport, link: Link, route: str, max_bytes: int) -> Response:
    answer = _expect(link, lambda: ask(transport, link, route, max_bytes=max_bytes), 200)
    if len(answer.content) > max_bytes:
        raise Blocked(f"{link.server}: its answer is over {max_bytes / 1e6:.0f} MB; tell the study")
    return answer


def _expect(link: Link, request: Callable[[], Response], expected_status: int) -> Response:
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
