"""Work on several files at once, in processes that end with their parent."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import starmap
from types import ModuleType
from typing import Any, TypeVar

from privsdk._core.errors import PrivsdkError

MAX_PROCESSES = 61  # The most that Windows can wait for.

_Result = TypeVar("_Result")


def in_processes(
    function: Callable[..., _Result], calls: Sequence[tuple[Any, ...]], processes: int
) -> Iterator[_Result]:
    """Call `function` with each tuple of arguments, and yield each result as it ends."""
    if min(processes, len(calls)) <= 1:
        yield from starmap(function, calls)
        return
    import multiprocessing
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, as_completed

    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(
        min(processes, len(calls)), multiprocessing.get_context("spawn"), _start_worker
    )
    workers = set()
    try:
        with _main_hidden():
            futures = as_completed([pool.submit(function, *arguments) for arguments in calls])
        workers = set(multiprocessing.active_children()) - others
        for future in futures:
            yield future.result()
    except BrokenExecutor as error:
        raise PrivsdkError("a worker process was killed; run the command again to resume") from error
    finally:
        # After an interruption, do not wait for recordings that may take minutes.
        for worker in workers or set(multiprocessing.active_children()) - others:
            worker.terminate()
        pool.shutdown()


@contextmanager
def _main_hidden() -> Iterator[None]:
    """A worker that starts now does not run the caller's script again, so that needs no `__main__` guard."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


def _start_worker() -> None:
    import multiprocessing
    import threading

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
