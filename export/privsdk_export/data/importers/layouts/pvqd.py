"""The Perceptual Voice Qualities Database: a WAV for each person, and workbooks of clinicians' ratings."""

import re
import zipfile
from pathlib import Path
from typing import Any

import openpyxl

from privsdk._core import PrivsdkError, reading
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

_QUALITIES = ("severity", "breathiness", "roughness", "strain")
_PERSON = re.compile(r"\s*([A-Za-z]+)\s*(\d+)")
_MEAN_COLUMN = "average values"
_MOST_ROWS = 10_000

_Sheet = list[list[str]]


def read(folder: Path) -> Found:
    people = {_person(row[0]): [*row[1:4], "", "", ""] for row in _sheet(folder, "demographics.xlsx")[1]}
    ratings = {quality: _ratings(folder, quality) for quality in _QUALITIES}
    recordings, doubles = by_name(find_audio(folder), lambda path: _person(path.name) or path.name)
    yield from doubles
    for person, path in recordings.items():
        if person not in ratings["severity"]:
            yield Skipped("recordings without a rating of severity", str(path))
            continue
        sex, age, diagnosis, *_ = people.get(person, ["", "", ""])
        own: dict[str, Any] = {quality: ratings[quality].get(person) for quality in _QUALITIES}
        site = person.rstrip("0123456789")
        yield Row(
            path,
            f"pv-{person}",
            sex=read_sex(sex),
            age=read_number(age),
            note=diagnosis or None,
            site=site,
            **own,
        )


def _person(name: str) -> str | None:
    """The leading letters are the site."""
    return found[1].upper() + found[2] if (found := _PERSON.match(name)) else None


def _ratings(folder: Path, quality: str) -> dict[str | None, float]:
    path, rows = _sheet(folder, f"cape_v_{quality}_only.xlsx")
    if not path:
        if quality == "severity":
            raise PrivsdkError(f"{folder}: holds no cape_v_severity_only.xlsx; give the whole download")
        return {}
    titles = ([cell.lower() for cell in row] for row in rows)
    if not (header := next((row for row in titles if {"file", _MEAN_COLUMN} <= set(row)), None)):
        raise PrivsdkError(f"{path}: has no columns File and Average Values; download it again")
    file, mean = header.index("file"), header.index(_MEAN_COLUMN)
    numbers = ((_person(row[file]), read_number(row[mean])) for row in rows if len(row) > max(file, mean))
    return {person: round(number, 2) for person, number in numbers if person and number is not None}


def _sheet(folder: Path, name: str) -> tuple[Path | None, _Sheet]:
    """Return the workbook of that name, if there is one, and the cells of its first sheet as text."""
    # Excel leaves a lock file of nearly the same name beside an open workbook.
    if not (path := next((one for one in find(folder, name) if one.name.lower() == name), None)):
        return None, []
    try:
        with reading(path) as file:
            sheet = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets[0]
            rows = [row for row in sheet.iter_rows(max_row=_MOST_ROWS, values_only=True) if any(row)]
    except (zipfile.BadZipFile, KeyError, SyntaxError, ValueError):
        raise PrivsdkError(f"{path}: is not an Excel workbook; download it again") from None
    return path, [[" ".join(str("" if cell is None else cell).split()) for cell in row] for row in rows]
