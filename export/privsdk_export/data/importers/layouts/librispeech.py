"""LibriSpeech: `speaker/chapter/*.flac`, with one `*.trans.txt` for each chapter."""

from pathlib import Path

from privsdk._tables import read_text
from privsdk_export.data.importers.layouts.found import (
    Found,
    Row,
    Skipped,
    by_name,
    find,
    find_audio,
    read_sex,
)


def read(folder: Path) -> Found:
    sexes: dict[str, str | None] = {}
    for table in [*find(folder, "speakers.txt"), *folder.resolve().parent.glob("SPEAKERS.TXT")]:
        lines = [line.split("|") for line in read_text(table).splitlines()]
        sexes |= {cells[0].strip(): read_sex(cells[1]) for cells in lines if len(cells) > 1}
    audio, doubles = by_name(find_audio(folder), lambda path: path.stem)
    yield from doubles
    for transcript in find(folder, ".trans.txt"):
        for name, *words in filter(None, map(str.split, read_text(transcript).splitlines())):
            if words and name.count("-") == 2 and (path := audio.pop(name, None)):
                speaker, chapter, _ = name.split("-")
                text = " ".join(words)
                yield Row(path, f"ls-{speaker}", text=text, sex=sexes.get(speaker), session=chapter)
            else:
                yield Skipped("transcript lines without audio or words", f"{transcript}, {name}")
    yield from (Skipped("recordings without a transcript", str(path)) for path in audio.values())
