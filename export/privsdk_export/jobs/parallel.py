"""Spread work on many recordings over this machine's cores."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import torch
from joblib import Parallel, delayed, parallel_config

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# Below this, starting the workers takes longer than the work.
_FEWEST_ITEMS = 500
_CHUNK_ITEMS = 8


def in_parallel(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
    """Yield the results in order, from as many processes as torch has threads."""
    jobs = torch.get_num_threads() if len(items) >= _FEWEST_ITEMS else 1
    with parallel_config("loky", inner_max_num_threads=1):
        return Parallel(jobs, return_as="generator", batch_size=_CHUNK_ITEMS)(map(delayed(work), items))
