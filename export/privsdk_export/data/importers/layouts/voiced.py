"""PhysioNet's VOICED: `voice001-info.txt`, and the signal in WFDB's `voice001.hea` and `voice001.dat`."""

import re
from pathlib import Path

import numpy as np

from privsdk._tables import read_text
from privsdk_export.data.importers.layouts.found import (
    HEALTHY,
    PATHOLOGICAL,
    Found,
    Row,
    Skipped,
    find,
    read_number,
    read_sex,
)

_FIELD = re.compile(r"^[ \t]*(age|gender|diagnosis)[: \t]+(.*)", re.IGNORECASE | re.MULTILINE)
_HEADER = re.compile(
    r"\S+ 1 (?P<rate>\d+).*\n\S+ (?P<bits>16|32) (?P<gain>[\d.e+]+)(?:\((?P<baseline>-?\d+)\))?"
)


def read(folder: Path) -> Found:
    for info in find(folder, "-info.txt"):
        name = info.name[: -len("-info.txt")]
        fields = {key.lower(): value.strip() for key, value in _FIELD.findall(read_text(info))}
        if not (diagnosis := fields.get("diagnosis")):
            yield Skipped("speakers without a diagnosis", str(info))
            continue
        yield Row(
            info.with_name(f"{name}.dat"),
            f"voiced-{name.lower().removeprefix('voice')}",
            HEALTHY if diagnosis.lower() == "healthy" else PATHOLOGICAL,
            sex=read_sex(fields.get("gender")),
            age=read_number(fields.get("age")),
            note=diagnosis,
            decode=_decode,
        )


def _decode(path: Path) -> tuple[np.ndarray, int]:
    lines = [" ".join(line.split()) for line in read_text(path.with_suffix(".hea")).splitlines()]
    header = _HEADER.match("\n".join(line for line in lines if line and not line.startswith("#")))
    if header is None or not float(header["gain"]):
        raise ValueError("not one signal in WFDB's format 16 or 32")
    stored = np.fromfile(path, f"<i{int(header['bits']) // 8}").astype(float)
    return (stored - int(header["baseline"] or 0)) / float(header["gain"]), int(header["rate"])
