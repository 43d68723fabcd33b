"""What the benchmarks share."""

import platform
import random
import sys
from pathlib import Path

REPOSITORY = Path(__file__).parents[1]
EXAMPLE = REPOSITORY / "examples" / "hello.wav"


def sample_recordings(folder: Path, count: int) -> list[Path]:
    """Return a seeded sample of the recordings under `folder`."""
    suffixes = {".wav", ".flac", ".ogg", ".opus", ".mp3"}
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in suffixes)
    if not paths:
        sys.exit(f"{folder}: holds no WAV, FLAC, Ogg or MP3 files")
    return random.Random(0).sample(paths, min(count, len(paths)))


def describe_machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    processor = names[0] if names else platform.machine()
    return f"{processor}, {platform.system()}, Python {platform.python_version()}"


def put_in_page(page: str, name: str, text: str) -> None:
    """Replace what stands between the two comments `name` of a page under docs/."""
    path, mark = REPOSITORY / "docs" / page, f"<!-- {name} -->"
    before, _, after = path.read_text("utf-8").split(mark)
    path.write_text(f"{before}{mark}\n{text}\n\n{mark}{after}", "utf-8")
