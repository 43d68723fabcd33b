"""The Saarbrücken Voice Database: `overview.csv`, and each session's sentence in `SESSION-phrase.nsp`."""

import re
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np

from privsdk._audio import open_container
from privsdk._tables import read_table
from privsdk_export.data.importers.layouts.found import (
    HEALTHY,
    PATHOLOGICAL,
    Found,
    Row,
    Skipped,
    find,
    read_sex,
)

_COLUMNS = ("aufnahmeid", "aufnahmetyp", "sprecherid")
_LABELS = {"n": HEALTHY, "p": PATHOLOGICAL}


def read(folder: Path) -> Found:
    """Yield each speaker's first session: later ones may follow treatment, and carry the other label."""
    # A session with several diagnoses is in the archive of each.
    audio = {path.name.partition("-")[0]: path for path in find(folder, "-phrase.nsp", "-phrase.wav")}
    tables = find(folder, "overview.csv", "summary.csv")
    rows = [row for table in tables for _, row in read_table(table, _COLUMNS)]
    sessions = {row.get("aufnahmeid", ""): row for row in rows}
    speakers = set()
    for session in sorted(audio, key=lambda number: (len(number), number)):
        row, path = sessions.get(session, {}), audio[session]
        speaker, label = row.get("sprecherid"), _LABELS.get(row.get("aufnahmetyp", "").lower())
        if speaker is None or label is None:
            yield Skipped("recordings that no overview.csv describes", str(path))
        elif speaker in speakers:
            yield Skipped("later sessions of a speaker", str(path))
        else:
            speakers.add(speaker)
            found = Row(path, f"svd-{speaker}", label, session=session, note=row.get("pathologien"))
            decode = _decode if path.suffix.lower() == ".nsp" else None
            yield replace(found, sex=read_sex(row.get("geschlecht")), age=_age(row), decode=decode)


def _age(row: dict[str, str]) -> int | None:
    born, heard = _date(row.get("geburtsdatum", "")), _date(row.get("aufnahmedatum", ""))
    if born is None or heard is None or heard < born:
        return None
    return heard.year - born.year - ((heard.month, heard.day) < (born.month, born.day))


def _date(cell: str) -> date | None:
    """Read 1997-11-20, or 20.11.1997 as a German spreadsheet saves it. With slashes the order is unknown."""
    if german := re.match(r"(\d\d?)\.(\d\d?)\.(\d{4})", cell):
        cell = f"{german[3]}-{german[2]:0>2}-{german[1]:0>2}"
    try:
        return date.fromisoformat(cell[:10])
    except ValueError:
        return None


def _decode(path: Path) -> tuple[np.ndarray, int]:
    with open_container(f"file:{path}", "nsp") as container:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
        return samples / 2**15, container.streams.audio[0].rate
