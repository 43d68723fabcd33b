"""Whether `extract` may replace what is at an output. Live audio, or a deleted recording, comes only once."""

import os
from pathlib import Path

import numpy as np

from privsdk._core.errors import PrivsdkError
from privsdk._core.features import Meta, Settings
from privsdk._vectors.formats import DamagedError, kind_of, read_blocks, read_label
from privsdk._vectors.formats.spool import Spool


def find_earlier(output: Path) -> Meta | None:
    """Return what the feature file at `output` says of itself. Raise if a file of another kind is there."""
    if not os.path.isfile(output):  # noqa: PTH113 - Path.is_file raises where writing gives the better message
        return None
    try:
        return read_label(output)
    except DamagedError:
        kind_of(output).protect_others(output)
        return None


def protect_other_recording(output: Path, earlier: Meta, input_sha256: str, settings: Settings) -> None:
    if earlier.input_sha256 is None:
        raise _refusal(output, "live audio")
    if earlier.input_sha256 != input_sha256:
        raise _refusal(output, "another recording")
    for choice in ("track", "channel", "voice"):
        if getattr(earlier.settings, choice) != getattr(settings, choice):
            raise _refusal(output, f"this recording with another --{choice}")


def protect_other_voice(output: Path, spool: Spool) -> None:
    """A file does not say whose voice it kept, but two people's windows start at different times."""
    kept = np.concatenate([block.starts for block in read_blocks(output)])
    if kept.tobytes() != b"".join(block["starts"].tobytes() for block in spool.blocks()):
        raise _refusal(output, "this recording with another --voice")


def _refusal(output: Path, what: str) -> PrivsdkError:
    return PrivsdkError(
        f"{output}: holds the vectors of {what}; choose another -o, or add --force to lose them"
    )
