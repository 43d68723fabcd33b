"""Units of work. Each keeps its result in the cache, so none runs twice."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from privsdk._core import PrivsdkError
from privsdk_export.data.cache import Checkpoint


@dataclass(frozen=True)
class Trial:
    name: str
    key: Checkpoint
    work: Callable[[], Any]
    """Returns plain JSON values."""
    trains: bool = False

    @property
    def is_finished(self) -> bool:
        return self.key.recall(dict) is not None

    def __call__(self) -> dict[str, Any]:
        """Return the `result`, and the `cpu_seconds` that it took when it ran."""
        if not self.key.folder.is_dir():
            raise PrivsdkError(
                f"{self.key.folder}: a worker cannot see this folder; share it among the nodes"
            )
        began = time.process_time()
        return self.key.remember(
            dict,
            lambda: {"name": self.name, "result": self.work(), "cpu_seconds": time.process_time() - began},
        )
