"""Turn a recogniser's letter probabilities into words.

Each library with such a search would keep the lab off some machines: torchaudio's needs flashlight-text,
which has no wheels from Python 3.13 on, and pyctcdecode needs NumPy 1.
"""

import heapq
import math
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from privsdk_export.data.transcripts import spell

_BEAM = 24
_LETTERS_PER_FRAME = 8
_LANGUAGE_WEIGHT = 0.6
_DISCOUNT = 0.85

_Path = tuple[str, str, str]
"""The last whole word, the word being spelled, and the last frame's letter (empty for a blank)."""


def best_letters(log_probabilities: np.ndarray, alphabet: str) -> str:
    """Take the likeliest letter in each frame."""
    return spell(log_probabilities.argmax(axis=1).tolist(), ["", *alphabet])


class Language:
    """The words of some transcripts, and how often one follows another."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._pairs = Counter(pair for text in texts for pair in pairwise(["", *text.split()]))
        self._words: Counter[str] = Counter()
        self._contexts: Counter[str] = Counter()
        self._followers = Counter(before for before, _ in self._pairs)
        prefixes: Counter[str] = Counter()
        for (before, word), count in self._pairs.items():
            self._words[word] += count
            self._contexts[before] += count
            prefixes.update({word[:end]: count for end in range(len(word) + 1)})
        self._total = self._words.total()
        self._promise = {prefix: math.log(count / self._total) for prefix, count in prefixes.items()}

    def best_words(self, log_probabilities: np.ndarray, alphabet: str) -> str:
        """Search for the likeliest sentence of known words."""
        symbols = ["", *alphabet]
        beam: list[tuple[_Path, tuple[float, str]]] = [(("", "", ""), (0.0, ""))]
        likeliest = np.argsort(-log_probabilities, axis=1)[:, :_LETTERS_PER_FRAME].tolist()
        for frame, indices in zip(log_probabilities.tolist(), likeliest, strict=True):
            options = [(symbols[index], frame[index]) for index in sorted({0, *indices})]
            found: dict[_Path, tuple[float, str]] = {}
            for (before, word, last), (score, text) in beam:
                for letter, heard in options:
                    if letter in ("", last) or (letter == " " and not word):
                        path, gain, longer = (before, word, letter), 0.0, text
                    elif letter == " " and word in self._words:
                        path, gain, longer = (word, "", letter), self._finish(before, word), f"{text} {word}"
                    elif (promise := self._promise.get(word + letter)) is not None:
                        gain = _LANGUAGE_WEIGHT * (promise - self._promise[word])
                        path, longer = (before, word + letter, letter), text
                    else:
                        continue
                    if path not in found or found[path][0] < score + heard + gain:
                        found[path] = score + heard + gain, longer
            beam = heapq.nlargest(_BEAM, found.items(), key=lambda entry: entry[1][0])
        (_, word, _), (_, text) = beam[0]
        return f"{text} {word}".strip()

    def _finish(self, before: str, word: str) -> float:
        """Return what a word's probability in its context adds to what its letters were already given."""
        chance = self._words[word] / self._total
        if seen := self._contexts[before]:
            spare = _DISCOUNT * self._followers[before]
            chance = (max(self._pairs[before, word] - _DISCOUNT, 0) + spare * chance) / seen
        return _LANGUAGE_WEIGHT * (math.log(chance) - self._promise[word])
