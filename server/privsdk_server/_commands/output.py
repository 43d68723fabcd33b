"""Printing what cannot be shown again."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from io import UnsupportedOperation

from privsdk._core import PrivsdkError, say


def deliver(lines: Iterable[str], otherwise: str) -> None:
    """Print the lines, down to the disk, or raise. Call it before the commit, which a failure then stops."""
    if sys.stdout is None:
        raise PrivsdkError(f"standard output is closed, so {otherwise}; run it again with an output")
    try:
        for line in lines:
            say(line)
        with suppress(UnsupportedOperation):
            if stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
                os.fsync(sys.stdout.fileno())
    except OSError as error:
        # Or else Python would try the write again as it exits, and complain.
        with suppress(OSError):
            sys.stdout.close()
        raise PrivsdkError(
            f"cannot write to standard output ({error.strerror}), so {otherwise}; "
            "discard what was printed, and run it again"
        ) from error
