"""Transcripts as SentencePiece tokens."""

import io
from collections.abc import Sequence

import sentencepiece
import torch
from torch import Tensor

from privsdk._core import PrivsdkError


class Tokeniser:
    """Token 0 is never produced, and is CTC's blank."""

    def __init__(self, transcripts: Sequence[str], vocabulary: int) -> None:
        """Fit at most `vocabulary` tokens, or one for each letter if the alphabet is larger."""
        texts = [text.lower() for text in transcripts]
        model = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(texts),
                model_writer=model,
                model_type="bpe",
                vocab_size=max(vocabulary, len(set("".join(texts))) + 3),
                hard_vocab_limit=False,
                character_coverage=1.0,
                normalization_rule_name="identity",
                pad_id=0,
                unk_id=1,
                bos_id=-1,
                eos_id=-1,
                num_threads=1,
                minloglevel=2,
            )
        except RuntimeError:
            raise PrivsdkError("no transcript can be split into tokens; give one sentence a row") from None
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
        self.size: int = self._processor.vocab_size()

    def encode(self, transcript: str) -> Tensor:
        return torch.tensor(self._processor.encode(transcript.lower()), dtype=torch.long)

    def decode(self, tokens: Tensor) -> str:
        return self._processor.decode(tokens.tolist())
