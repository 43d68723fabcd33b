"""What kind of task a table's name for it stands for."""

import re

from privsdk._core.measures import TaskKind
from privsdk._tables.names import clean_name

_VOWEL = re.compile(r"\b(?:vowels?|phonation|sustained|mpt|a+h+|aa+)\b|/[aeiou\u0251]:?/")
_READING = re.compile(r"\b(?:read|reading|passage|sentences?|rainbow|grandfather|caterpillar)\b")
_SPEECH = re.compile(
    r"\b(?:speech|speak|speaking|talk|talking|spontaneous|monologue|conversation|interview|picture|story)\b"
)


def kind_of_task(name: str) -> TaskKind | None:
    """Return "vowel" for `Sustained vowel 2`, and None for a name that does not say, or says two things."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\d_]", " ", clean_name(name)).lower()
    if _VOWEL.search(words):
        return None if _READING.search(words) or _SPEECH.search(words) else "vowel"
    if _READING.search(words):
        return "reading"
    return "speech" if _SPEECH.search(words) else None
