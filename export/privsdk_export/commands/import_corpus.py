"""`privsdk import`."""

from collections import Counter
from dataclasses import replace
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from privsdk._audio import is_folder
from privsdk._core import FileKind, PrivsdkError, check_output, count, say

if TYPE_CHECKING:
    from privsdk_export.data.importers.importing import Imported

_EXPECTED = {
    "adress": "Full_wave_enhanced_audio/ and CHAT transcripts",
    "coelho": "audio in N/ and TB/, and CHAT transcripts in transcript/N and transcript/TB",
    "folders": "a folder of audio for each label",
    "librispeech": "SPEAKER/CHAPTER/*.flac beside a *.trans.txt",
    "pvqd": "Audio_Files/ and Ratings Spreadsheets/",
    "speechocean": "WAVE/, and utt2spk and text in train/ or test/",
    "svd": "overview.csv and SESSION/sentences/SESSION-phrase.nsp",
    "voiced": "voice001-info.txt, voice001.hea and voice001.dat",
}
_WITH_CHAT = ("adress", "coelho")
_MAX_FILE_WARNINGS = 10
_SKIPPED = FileKind("a list of skipped files", rb"(\xef\xbb\xbf)?reason,where")
_Layout = StrEnum("_Layout", list(_EXPECTED))  # type: ignore[misc]


def import_corpus(
    layout: Annotated[
        _Layout, typer.Argument(metavar="LAYOUT", case_sensitive=False, help=f"{', '.join(_EXPECTED)}.")
    ],
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="The corpus, unpacked.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MANIFEST.csv", help="The manifest to make.")
    ],
    split: Annotated[
        Path | None, typer.Option(metavar="SPLIT.csv", help="Keep only the speakers whom this split names.")
    ] = None,
    per_speaker: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep only each speaker's first N rows.")
    ] = None,
    match: Annotated[
        bool, typer.Option("--match", help="Pair patients with controls by sex and age, in `matched`.")
    ] = False,
    participant: Annotated[
        str | None,
        typer.Option(metavar="CODE", help="Whose turns to take from CHAT transcripts, as in PAR1."),
    ] = None,
    track: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The audio track to use, from 1.")
    ] = None,
    channel: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Use one channel: 1 is left, 2 is right.")
    ] = None,
) -> None:
    """Build a manifest from a corpus as it was downloaded, and warn of what else predicts its labels."""
    if not is_folder(folder):
        raise PrivsdkError(f"{folder}: is not a folder; give the corpus, unpacked")
    if output.exists():
        raise PrivsdkError(f"{output}: exists, and may hold your edits; remove it or choose another output")
    listing = output.with_name(f"{output.stem}-skipped.csv")
    check_output(listing, [], _SKIPPED)
    if participant and layout not in _WITH_CHAT:
        raise typer.BadParameter(f"{layout} has no CHAT transcripts", param_hint="--participant")
    # Imported late, so that help does not wait for scipy.
    from privsdk_export.data.importers import confounds, importing
    from privsdk_export.data.importers.layouts.found import Row
    from privsdk_export.data.split import read_split
    from privsdk_export.jobs.progress import show_progress

    read = import_module(f"privsdk_export.data.importers.layouts.{layout}").read
    found = (
        replace(item, track=track, channel=channel) if isinstance(item, Row) else item
        for item in (read(folder, participant) if participant else read(folder))
    )
    with show_progress() as report:
        imported = importing.gather(found, output, read_split(split) if split else None, per_speaker, report)
    reasons = Counter(each.reason for each in imported.skipped)
    if not imported.rows:
        causes = "".join(f" ({reason}: {number})" for reason, number in reasons.most_common(1))
        raise PrivsdkError(f"{folder}: holds nothing to import{causes}; {layout} needs {_EXPECTED[layout]}")
    if match:
        if not (matched := confounds.matched_speakers(imported.rows)):
            raise PrivsdkError(f"{folder}: no speakers of two labels agree in sex and age; leave out --match")
        rows = [replace(row, matched=int(row.speaker in matched)) for row in imported.rows]
        imported = replace(imported, rows=rows)
    importing.write_manifest(imported.rows, output)
    say(f"Wrote {output}: {_summary(imported)}")
    if reasons:
        importing.write_skipped(imported.skipped, listing)
        say(f"Skipped, and listed in {listing}:")
        for reason, number in reasons.most_common():
            say(f"  {reason}: {number}")
    for warning in _warnings(imported, layout):
        say(f"warning: {warning}", err=True)


def _summary(imported: "Imported") -> str:
    labels = Counter({row.speaker: row.label for row in imported.rows}.values())
    kinds = [f"{number} {label}" for label, number in labels.most_common() if label]
    if matched := len({row.speaker for row in imported.rows if row.matched}):
        kinds.append(f"{matched} matched")
    speakers = count(labels.total(), "speaker") + (f" ({', '.join(kinds)})" if kinds else "")
    minutes = sum(map(imported.seconds, imported.rows)) / 60
    return f"{count(len(imported.rows), 'row')}, {speakers}, {minutes:.1f} minutes"


def _warnings(imported: "Imported", layout: str) -> list[str]:
    from privsdk_export.data.importers.importing import confounds

    rows = imported.rows
    warnings = [f"{path}: {each}" for path, sound in imported.sounds.items() for each in sound.warnings]
    if len(warnings) > _MAX_FILE_WARNINGS:
        more = len(warnings) - _MAX_FILE_WARNINGS
        warnings[_MAX_FILE_WARNINGS:] = [f"and {more} more about files; `privsdk extract` lists them all"]
    matched = [row for row in rows if row.matched]
    remaining = confounds(imported, matched)
    for fact, auc in (remaining | confounds(imported, rows)).items():
        if fact in remaining:
            advice = f"it does among matched rows too (AUC {remaining[fact]:.2f})"
        elif matched:
            advice = "score on matched rows, where it does not"
        else:
            advice = "a model may learn that in place of the condition"
        warnings.append(f"{fact} alone predicts the label (AUC {auc:.2f}); {advice}")
    people = {row.speaker: row for row in rows}.values()
    for fact in ("age", "sex") if any(row.label for row in rows) else ():
        if unknown := sum(getattr(row, fact) is None for row in people):
            warnings.append(f"{fact} is unknown for {count(unknown, 'speaker')}, who could not be checked")
    if layout == "folders" and len(people) == len(rows):
        warnings.append("each file counts as one speaker; put a person's recordings in LABEL/SPEAKER/")
    return warnings
