"""The ADReSS challenge of 2020: its `train` folder, its `test` folder, or the folder that holds both."""

from pathlib import Path

from privsdk._tables import read_table
from privsdk_export.data.importers.layouts.chat import participant_turns
from privsdk_export.data.importers.layouts.found import (
    HEALTHY,
    PATHOLOGICAL,
    Found,
    Row,
    Skipped,
    by_name,
    find,
    find_audio,
    folder_among,
    read_number,
    read_sex,
)

# Training speakers are labelled by their folder, and test speakers by a column.
_LABELS = {"cc": HEALTHY, "cd": PATHOLOGICAL, "0": HEALTHY, "1": PATHOLOGICAL}


def read(folder: Path, participant: str | None = None) -> Found:
    # The test labels were published after the challenge, and are often saved one folder up.
    tables = [*find(folder, ".txt", ".csv"), *folder.resolve().parent.glob("meta_data_test.txt")]
    people: dict[str, dict[str, str]] = {}
    for table in (path for path in tables if "meta_data" in path.name.lower()):
        for _, row in read_table(table, ("id",)):
            people.setdefault(row.get("id", "").upper(), {}).update(row)
    whole = [path for path in find_audio(folder) if folder_among(path, folder, "full_wave_enhanced_audio")]
    audio, doubles = by_name(whole, lambda path: path.stem.upper())
    yield from doubles
    for transcript in find(folder, ".cha"):
        name = transcript.stem.upper()
        person, path = people.get(name, {}), audio.pop(name, None)
        label = _LABELS.get(folder_among(transcript, folder, "cc", "cd") or person.get("label", ""))
        if path is None:
            yield Skipped("transcripts without audio", str(transcript))
        elif label is None:
            yield Skipped("speakers without a label, which meta_data_test.txt gives", str(transcript))
        else:
            sex, age = read_sex(person.get("gender")), read_number(person.get("age"))
            recording = Row(path, f"adress-{name}", label, sex=sex, age=age)
            yield from participant_turns(transcript, recording, participant)
    yield from (Skipped("recordings without a transcript", str(path)) for path in audio.values())
