"""Work on several files at once, in processes that end with their parent."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from privsdk._core.errors import PrivsdkError

MAX_PROCESSES = 61  # The most that Windows can wait for.

_Result = TypeVar("_Result")


def in_processes(
    function: Callable[..., _Result], calls: Sequence[tuple[Any, ...]], processes: int
) -> Iterator[_Result]:
    """Call `function` with each tuple of arguments, and yield each result as it ends."""
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed

    pool = ProcessPoolExecutor(
        min(processes, len(calls)), multiprocessing.get_context("spawn"), _start_worker
    )
    try:
        for future in as_completed([pool.submit(function, *arguments) for arguments in calls]):
            yield future.result()
    except BrokenExecutor as error:
        raise PrivsdkError("a worker process was killed; run the command again to resume") from error
    finally:
        # After an interruption, do not wait for recordings that may take minutes.
        for worker in multiprocessing.active_children():
            worker.terminate()
        pool.shutdown()


def _start_worker() -> None:
    import multiprocessing
    import threading

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
