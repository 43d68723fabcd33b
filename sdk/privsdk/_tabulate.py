"""From a folder, a list or a manifest to the rows of a data frame."""

import os
import warnings
from collections.abc import Iterable
from numbers import Integral
from typing import Any, Literal

from privsdk._audio.signal import check_choice
from privsdk._change.measure_table import Measuring
from privsdk._core.errors import PrivsdkError
from privsdk._core.files import as_path
from privsdk._core.measures import DEFAULT_KIND
from privsdk._core.terminal import count, with_bar
from privsdk._core.workers import MAX_PROCESSES
from privsdk._tables.analysis import Analysis
from privsdk._tables.listing import Listing
from privsdk._vectors.tables import Pooling, Scoring
from privsdk._voice.enrolment import Voice

_Name = str | os.PathLike[str]


def tabulate(
    recordings: _Name | Iterable[_Name],
    what: Literal["measures", "vectors", "scores"] = "measures",
    *,
    model: _Name | None = None,
    task: str = DEFAULT_KIND,
    track: int | None = None,
    channel: int | None = None,
    voice: Voice | None = None,
    jobs: int = 1,
    progress: bool = False,
) -> list[dict[str, Any]]:
    """Return a row for each recording, in order, as `pandas.DataFrame` takes them.

    `recordings` is a file, a folder or a manifest, or a list of those. The columns are those of
    `privsdk measure`, `extract --pooled` or `assess`. `model` is an id or a folder, of the measures too.
    `jobs` is a number of processes, or -1 for one on each core. A recording that fails keeps its row, and
    its `reason` begins with "failed".
    """
    check_choice("recordings", track=track, channel=channel)
    processes, analysis = _processes(jobs), _choose(what, model, task, voice)
    listing = Listing(track, channel)
    for given in _listed(recordings):
        analysis.add_to(listing, as_path(given))
    ended = analysis.run(listing.entries, processes)
    results = dict(with_bar(ended, len(listing.entries), analysis.doing) if progress else ended)
    if failures := [result for _, result in sorted(results.items()) if isinstance(result, PrivsdkError)]:
        warnings.warn(
            f"{len(failures)} of {count(len(results), 'recording')} failed, first {failures[0]}", stacklevel=2
        )
    titles = analysis.titles(listing)
    return [
        cells | dict(zip(titles, analysis.row(listing.entries[index], results[index]), strict=True))
        for index, cells in enumerate(listing.typed_cells())
    ]


def _choose(what: str, model: _Name | None, task: str, voice: Voice | None) -> Analysis[Any]:
    if not isinstance(what, str) or what not in ("measures", "vectors", "scores"):
        raise PrivsdkError(f'what={what!r} is not known; give "measures", "vectors" or "scores"')
    if what == "measures":
        return Measuring(model, task, voice)
    return (Pooling if what == "vectors" else Scoring)("default" if model is None else model, voice)


def _processes(jobs: int) -> int:
    if isinstance(jobs, bool) or not isinstance(jobs, Integral) or not (jobs == -1 or jobs >= 1):
        raise PrivsdkError(f"jobs={jobs!r} is not possible; give a number from 1, or -1 for every core")
    return min(os.cpu_count() or 1 if jobs == -1 else int(jobs), MAX_PROCESSES)


def _listed(recordings: _Name | Iterable[_Name]) -> list[_Name]:
    if hasattr(recordings, "columns"):
        raise PrivsdkError("recordings: is a data frame; give its column of paths, or save it as a manifest")
    if isinstance(recordings, str | bytes | os.PathLike) or not isinstance(recordings, Iterable):
        as_path(recordings)
        if not os.path.lexists(recordings):
            raise PrivsdkError(f"{recordings}: there is no such file or folder; check the path")
        return [recordings]
    if not (listed := list(recordings)):
        raise PrivsdkError("recordings: the list is empty; check its paths")
    return listed
