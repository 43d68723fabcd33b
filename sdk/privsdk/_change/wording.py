"""A lasting change in a clinician's words."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from privsdk._core.measures import Measure

Outlook = Literal["worse", "better", "neither"]


class Wording(NamedTuple):
    words: str
    """Such as "slower and more pauses"."""
    outlook: Outlook
    """Worse if any measure is, so that an improvement in another hides nothing."""


def in_words(directions: Mapping[str, int], measures: Iterable[Measure]) -> Wording:
    """Take 1 or -1 by name. What is worse comes first, and a measure without a card keeps its name."""
    known = {measure.name: measure for measure in measures}
    said: dict[Outlook, list[str]] = {"worse": [], "better": [], "neither": []}
    for name, direction in directions.items():
        way = "higher" if direction > 0 else "lower"
        measure = known.get(name)
        outlook: Outlook = (
            "neither" if not (measure and measure.worse) else "worse" if measure.worse == way else "better"
        )
        said[outlook].append(getattr(measure, way) if measure else f"{way} {name}")
    phrases = list(dict.fromkeys(phrase for each in said.values() for phrase in each))
    words = " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))
    return Wording(words, next((outlook for outlook, each in said.items() if each), "neither"))
