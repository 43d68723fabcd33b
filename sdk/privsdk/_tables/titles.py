"""A user's column keeps its title. One that privsdk adds beside it, of the same name, gets a prefix."""

import re
from collections.abc import Collection, Iterable

PREFIX = "privsdk_"


def added_titles(added: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Return a title for each name in `added`, with one prefix more than any that is `taken`."""
    depths: dict[str, int] = {}
    for name, depth in map(_split, taken):
        depths[name] = max(depths.get(name, 0), depth + 1)
    return [PREFIX * max(depths.get(_split(name)[0], 0) - _split(name)[1], 0) + name for name in added]


def added_column(name: str, names: Collection[str]) -> str:
    """Return which of a table's `names` privsdk added last as `name`, or else `name` itself."""
    return max((each for each in names if _split(each)[0] == name), key=len, default=name)


def _split(title: str) -> tuple[str, int]:
    """Return the name, and how many prefixes it has. A spreadsheet's user or R may have respelled those."""
    name, depth = title.lower(), 0
    if (respelled := re.sub(r"[ .-]", "_", name)).startswith(PREFIX):
        name = respelled
    while name.startswith(PREFIX, depth * len(PREFIX)):
        depth += 1
    return name[depth * len(PREFIX) :], depth
