"""A folder for each label, which holds either a folder or a single recording for each speaker."""

from pathlib import Path

from privsdk._audio import is_audio, walk
from privsdk_export.data.importers.layouts.found import Found, Row, Skipped


def read(folder: Path) -> Found:
    for path in walk(folder):
        label, *below = path.relative_to(folder).with_suffix("").parts
        if not is_audio(path):
            yield Skipped("files without readable audio", str(path))
        elif below:
            yield Row(path, f"{label.lower()}-{below[0]}", label.lower())
        else:
            yield Skipped("recordings outside a label's folder", str(path))
