"""Between text and a model's tokens."""

from typing import Any

import torch
from torch import Tensor

from privsdk_export.data.transcripts import normalise, spell


class Vocabulary:
    def __init__(self, tokenizer: Any, size: int, blank: int) -> None:
        self._tokenizer = tokenizer
        self.blank = blank
        names = [name or "" for name in tokenizer.convert_ids_to_tokens(list(range(size)))]
        written = dict.fromkeys([*tokenizer.all_special_tokens, names[blank]], "")
        written[getattr(tokenizer, "word_delimiter_token", None)] = " "
        self.tokens = [written.get(name, name.replace("\N{LOWER ONE EIGHTH BLOCK}", " ")) for name in names]
        self._in_capitals = "".join(self.tokens).isupper()

    def targets(self, text: str) -> Tensor:
        """Return the tokens of a transcript, without those that the model cannot write."""
        text = normalise(text)
        found = self._tokenizer(text.upper() if self._in_capitals else text, add_special_tokens=False)
        known = [index for index in found["input_ids"] if index < len(self.tokens) and self.tokens[index]]
        return torch.tensor(known, dtype=torch.long)

    def best_path(self, scores: Tensor) -> Tensor:
        merged = scores.argmax(dim=1).unique_consecutive()
        return merged[merged != self.blank]

    def transcribe(self, scores: Tensor) -> str:
        return normalise(spell(scores.argmax(dim=1).tolist(), self.tokens))
