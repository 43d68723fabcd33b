"""speechocean762: `WAVE/SPEAKER*/*.WAV`, described by Kaldi's tables in `train/` and `test/`."""

from pathlib import Path

from privsdk._tables import read_text
from privsdk_export.data.importers.layouts.found import (
    Found,
    Row,
    Skipped,
    by_name,
    find,
    find_audio,
    read_number,
    read_sex,
)


def read(folder: Path) -> Found:
    # Some releases' wav.scp holds paths of their makers' machine, so the audio is found by name.
    audio, doubles = by_name(find_audio(folder), lambda path: path.stem)
    yield from doubles
    for table in find(folder, "utt2spk"):
        texts, ages, sexes = (_pairs(table.with_name(name)) for name in ("text", "spk2age", "spk2gender"))
        for name, speaker in _pairs(table).items():
            if name in texts and (path := audio.pop(name, None)):
                sex, age = read_sex(sexes.get(speaker)), read_number(ages.get(speaker))
                yield Row(path, f"so-{speaker}", text=texts[name], sex=sex, age=age)
            else:
                yield Skipped("utterances without audio or text", f"{table}, {name}")
    yield from (Skipped("recordings without a transcript", str(path)) for path in audio.values())


def _pairs(path: Path) -> dict[str, str]:
    lines = map(str.split, read_text(path).splitlines()) if path.exists() else ()
    return {cells[0]: " ".join(cells[1:]) for cells in lines if len(cells) > 1}
