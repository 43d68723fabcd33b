"""The text of each version of a study's consent form, and who agreed to which."""

import time
import unicodedata
from pathlib import Path

import sqlalchemy as sa

from privsdk._core import PrivsdkError
from privsdk._tables import read_text
from privsdk_server._store.schema import agreements, consent_forms, participants, tokens
from privsdk_server._store.secrets import digest
from privsdk_server._store.trail import note
from privsdk_server._studies.errors import InvalidField
from privsdk_server._studies.text import clean_label, clean_paragraphs

MAX_FORM_CHARACTERS = 50_000


def read_form(path: Path) -> str:
    text = read_text(path)
    if text.startswith(("{\\rtf", "%PDF")) or "\ufffd" in text:
        raise PrivsdkError(f"{path}: is not plain text; save the form's words as a UTF-8 text file")
    return text


def add_form(connection: sa.Connection, study: str, version: str, text: str) -> None:
    """Lock the study first. A version's text never changes, since people have agreed to it."""
    version = clean_label(version, "consent")
    if not (text := clean_paragraphs(unicodedata.normalize("NFC", text), "form", MAX_FORM_CHARACTERS)):
        raise InvalidField("form", "it is empty; give the words that participants agree to")
    if (known := form_text(connection, study, version)) is None:
        row = {"study_id": study, "version": version, "text": text, "added_at": int(time.time())}
        connection.execute(consent_forms.insert().values(row))
        note(connection, study, "added a consent form", "", f"version {version}, SHA-256 {digest(text)}")
    elif known != text:
        raise InvalidField("consent", f"{version} has another text, which cannot change; give a new version")


def forms_of(connection: sa.Connection, study: str) -> dict[str, sa.Row]:
    """By version, the newest first."""
    query = consent_forms.select().filter_by(study_id=study).order_by(consent_forms.c.added_at.desc())
    return {row.version: row for row in connection.execute(query)}


def form_text(connection: sa.Connection, study: str, version: str) -> str | None:
    return connection.scalar(sa.select(consent_forms.c.text).filter_by(study_id=study, version=version))


def check_has_text(connection: sa.Connection, study: str, version: str) -> None:
    """A study that shows its form must not go on to enrol people without one."""
    if (forms := forms_of(connection, study)) and version not in forms:
        way_out = "add it on the page Consent, or with --consent-form"
        raise InvalidField("consent", f"the study holds no text for {version}; {way_out}")


def agree(
    connection: sa.Connection, study: str, participant: str, version: str, with_text: bool, said_at: float
) -> None:
    """Keep the first agreement. The device's time, `said_at`, is taken only if it can be true."""
    # The lock makes a withdrawal wait for the commit, and so delete this row too.
    active = sa.select(participants.c.enrolled_at).filter_by(id=participant, withdrawn_at=None)
    if (enrolled_at := connection.scalar(active.with_for_update(key_share=True))) is None:
        return
    first_link = sa.select(sa.func.min(tokens.c.issued_at)).filter_by(
        participant_id=participant, consent=version
    )
    earliest, now = connection.scalar(first_link) or enrolled_at, int(time.time())
    with_text = with_text and form_text(connection, study, version) is not None
    known = agreement_to(connection, participant, version)
    if known is None or with_text > known.with_text:
        row = {"participant_id": participant, "version": version, "with_text": with_text}
        agreed_at = int(said_at) if earliest <= said_at <= now else now
        connection.execute(agreements.insert().values(agreed_at=agreed_at, **row))
        note(connection, study, "agreed", participant, f"version {version}{'' if with_text else ', no text'}")


def agreement_to(connection: sa.Connection, participant: str, version: str) -> sa.Row | None:
    """One that was given with the text before them comes first."""
    query = agreements.select().filter_by(participant_id=participant, version=version)
    return connection.execute(query.order_by(agreements.c.with_text.desc())).first()


def agreements_in(connection: sa.Connection, study: str, participant: str | None = None) -> list[sa.Row]:
    """In time order."""
    query = sa.select(agreements).join(participants).where(participants.c.study_id == study)
    if participant:
        query = query.where(participants.c.id == participant)
    return list(connection.execute(query.order_by(agreements.c.agreed_at, agreements.c.with_text)))
