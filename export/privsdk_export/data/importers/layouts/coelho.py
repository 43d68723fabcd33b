"""TBIBank's Coelho corpus: audio in `N/` and `TB/`, and CHAT transcripts in folders of the same names."""

import re
from pathlib import Path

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
)

_LABELS = {"n": HEALTHY, "tb": PATHOLOGICAL}


def read(folder: Path, participant: str | None = None) -> Found:
    def name(path: Path) -> tuple[str | None, str]:
        return folder_among(path, folder, *_LABELS), path.stem.lower()

    audio, doubles = by_name(find_audio(folder), name)
    yield from doubles
    for transcript in find(folder, ".cha"):
        group, stem = name(transcript)
        if group is None:
            yield Skipped("transcripts outside N and TB", str(transcript))
        elif path := audio.pop((group, stem), None):
            # Taking tb07a and tb07b for two people would put one person on both sides of a split.
            speaker = re.sub(r"(?<=\d)[a-z]$", "", stem).removeprefix(group).lstrip("-_")
            row = Row(path, f"coelho-{group}{speaker}", _LABELS[group], session=stem)
            yield from participant_turns(transcript, row, participant)
        else:
            yield Skipped("transcripts without audio", str(transcript))
    yield from (Skipped("recordings without a transcript", str(path)) for path in audio.values())
