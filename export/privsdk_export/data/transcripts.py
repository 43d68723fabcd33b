"""Transcripts as they are compared, and CTC's tokens as text. A DACS server uses these without torch."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby

_APOSTROPHES = str.maketrans("\N{RIGHT SINGLE QUOTATION MARK}\N{MODIFIER LETTER APOSTROPHE}", "''")


def normalise(text: str) -> str:
    """Return lower-case words without punctuation, so that only wrong words count as errors."""
    text = unicodedata.normalize("NFKC", text).translate(_APOSTROPHES).lower()
    spaced = "".join(" " if unicodedata.category(char)[0] in "PS" and char != "'" else char for char in text)
    return " ".join(re.sub(r"\B'|'\B", "", spaced).split())


def spell(best: Iterable[int], tokens: Sequence[str]) -> str:
    """Return the text of each frame's best token, as CTC reads it: repeats merge, and blanks are empty."""
    return " ".join("".join(tokens[index] for index, _ in groupby(best)).split())
