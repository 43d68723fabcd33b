"""Printing text that holds users' file names, and showing progress."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

_Item = TypeVar("_Item")
_LOG_INTERVAL_SECONDS = 10
_BAR_INTERVAL_SECONDS = 0.2
_BAR_WIDTH = 30


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def say(line: str = "", *, err: bool = False) -> None:
    """Print exactly one line. Control characters, and those that the terminal lacks, are escaped."""
    stream = sys.stderr if err else sys.stdout
    encoding = stream.encoding or "utf-8"
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def with_progress(
    files: Iterable[_Item], total: int, description: str = "Extracting", unit: str = "files"
) -> Iterator[_Item]:
    """Show a bar on a terminal, and otherwise a line now and then, on standard error."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True, soft_wrap=True), transient=True) as progress:
            yield from progress.track(files, total, description=description)
        return
    last_line = time.monotonic()
    for done, item in enumerate(files, 1):
        yield item
        if time.monotonic() - last_line >= _LOG_INTERVAL_SECONDS:
            say(f"{done} of {total} {unit}", err=True)
            last_line = time.monotonic()


def with_bar(items: Iterable[_Item], total: int, description: str) -> Iterator[_Item]:
    """Show a bar on standard error even if that is no terminal, as in a notebook."""
    began = drawn = time.monotonic()

    def draw(done: int) -> None:
        filled, seconds = _BAR_WIDTH * done // max(total, 1), time.monotonic() - began
        bar = f"{description} [{'#' * filled:<{_BAR_WIDTH}}] {done}/{total}, {seconds:.0f} s"
        print(f"\r{bar}", end="", file=sys.stderr, flush=True)

    draw(0)
    try:
        for done, item in enumerate(items, 1):
            if done == total or time.monotonic() - drawn >= _BAR_INTERVAL_SECONDS:
                draw(done)
                drawn = time.monotonic()
            yield item
    finally:
        print(file=sys.stderr)
