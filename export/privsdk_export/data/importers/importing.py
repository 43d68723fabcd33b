"""From what an importer found to a manifest: check each file, convert foreign ones, and write rows."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from pathlib import Path

import av
import soundfile

from privsdk._audio import MAX_RATE, MIN_RATE, AudioFile
from privsdk._core import PrivsdkError, atomic_write
from privsdk._tables import write_table
from privsdk_export.data.importers.confounds import Facts, predictive_facts
from privsdk_export.data.importers.layouts.found import Found, Row, Skipped
from privsdk_export.jobs.progress import Report

_MIN_SECONDS = 0.1
_UNDECODABLE = "recordings that cannot be decoded"
_FORMULA_STARTS = "=+-@"


@dataclass(frozen=True)
class _Sound:
    seconds: float
    rate: int
    codec: str
    warnings: list[str]


@dataclass(frozen=True)
class Imported:
    rows: list[Row]
    skipped: list[Skipped]
    sounds: dict[Path, _Sound]

    def seconds(self, row: Row) -> float:
        return (row.end or self.sounds[row.path].seconds) - (row.start or 0)


def gather(
    found: Found, manifest: Path, speakers: Collection[str] | None, per_speaker: int | None, report: Report
) -> Imported:
    """Keep the rows that can be heard. Audio in a foreign format is written as FLAC beside `manifest`."""
    items = list(found)
    imported = Imported([], [], {})
    taken: Counter[str] = Counter()
    listen = cache(_listen)

    def checked(row: Row) -> Row | str:
        if speakers is not None and row.speaker not in speakers:
            return "recordings of speakers whom the split does not name"
        if per_speaker and taken[row.speaker] >= per_speaker:
            return f"recordings beyond a speaker's first {per_speaker}"
        if not _fits_in_a_cell(row.path):
            return "files whose names a manifest cannot hold"
        converted = _convert(row, manifest.with_name(f"{manifest.stem}-audio"))
        if converted is None:
            return _UNDECODABLE
        if isinstance(sound := listen(converted.path, row.track, row.channel), str):
            return sound
        if (row.start or 0) >= sound.seconds > 0:
            return "turns after the end of their recording"
        end = None if row.end is None else min(row.end, round(sound.seconds, 3))
        if (sound.seconds if end is None else end) - (row.start or 0) < _MIN_SECONDS:
            return f"recordings or turns shorter than {_MIN_SECONDS} s"
        imported.sounds[converted.path] = sound
        taken[row.speaker] += 1
        return replace(converted, end=end)

    for done, item in enumerate(items, 1):
        if isinstance(item, Skipped):
            imported.skipped.append(item)
        elif isinstance(result := checked(item), Row):
            imported.rows.append(result)
        else:
            where = item.path if item.start is None else f"{item.path}, at {item.start} s"
            imported.skipped.append(Skipped(result, str(where)))
        report("Checking the audio", done, len(items))
    return imported


def _convert(row: Row, folder: Path) -> Row | None:
    if row.decode is None:
        return row
    try:
        samples, rate = row.decode(row.path)
    except (av.FFmpegError, OSError, PrivsdkError, ValueError):
        return None
    if not (len(samples) and MIN_RATE <= rate <= MAX_RATE):
        return None
    path = folder / f"{row.path.stem}.flac"
    with atomic_write(path) as temporary:
        soundfile.write(temporary, samples / max(1, abs(samples).max()), rate, "PCM_24")
    return replace(row, path=path)


def _listen(path: Path, track: int | None = None, channel: int | None = None) -> _Sound | str:
    """Decode the whole file, since a header's length can be wrong. Or return why it is skipped."""
    try:
        with AudioFile(path, track, channel) as audio:
            frames, rate = sum(map(len, audio.blocks())), audio.sample_rate
    except PrivsdkError:
        if (track or channel) and isinstance(_listen(path), _Sound):
            return "recordings without that track or channel"
        return _UNDECODABLE
    if not MIN_RATE <= rate <= MAX_RATE:
        return f"recordings with a sample rate outside {MIN_RATE} to {MAX_RATE} Hz"
    return _Sound(frames / rate, rate, audio.codec, audio.warnings)


def _fits_in_a_cell(path: Path) -> bool:
    """The manifest's reader trims cells and takes a backslash for a folder. Unusual spaces are fine."""
    name = "/".join(path.parts[1:])
    is_text = not any(unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") for char in name)
    return is_text and "\\" not in name and name == name.rstrip()


def confounds(imported: Imported, rows: Iterable[Row]) -> dict[str, float]:
    """Return the AUC of each fact that predicts the label. Each speaker counts once."""
    people = defaultdict(list)
    for row in rows:
        if row.label:
            people[row.speaker].append(row)

    def facts(own: list[Row]) -> Facts:
        sound, seconds = imported.sounds[own[0].path], sum(map(imported.seconds, own))
        totals = {"total duration": seconds} if any_have_several else {}
        known = {"age": own[0].age, "sex": own[0].sex, "duration": seconds / len(own)} | totals
        return known | {"sample rate": str(sound.rate), "codec": sound.codec}

    any_have_several = any(len(own) > 1 for own in people.values())
    labels = [str(own[0].label) for own in people.values()]
    return dict(predictive_facts(labels, [facts(own) for own in people.values()]))


def write_manifest(rows: Sequence[Row], path: Path) -> None:
    names = [field.name for field in fields(Row) if field.name not in ("path", "decode")]
    used = [name for name in names if any(getattr(row, name) is not None for row in rows)]
    lines = ([_relative(row.path, path), *(getattr(row, name) for name in used)] for row in rows)
    write_table(path, ["path", *used], lines, digits=10)


def write_skipped(skipped: Sequence[Skipped], path: Path) -> None:
    write_table(path, ["reason", "where"], ([each.reason, each.where] for each in skipped))


def _relative(audio: Path, manifest: Path) -> str:
    """A leading `./` keeps the path usable in other programs, where an apostrophe or a trim would not."""
    path = Path(os.path.relpath(audio.parent.resolve() / audio.name, manifest.parent.resolve())).as_posix()
    return f"./{path}" if path[0] in _FORMULA_STARTS or path[0].isspace() else path
