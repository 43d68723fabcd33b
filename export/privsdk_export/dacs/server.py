"""The server's half: protected embeddings to text, without torch."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path

from privsdk._core import PrivsdkError, describe_model
from privsdk_export.dacs import embeddings_file
from privsdk_export.dacs.card import DECODER_FILE, load_graph, read_card
from privsdk_export.data.transcripts import spell


class Server:
    def __init__(self, folder: Path) -> None:
        self.card = read_card(folder)
        self._decoder = load_graph(folder, DECODER_FILE, self.card)

    def transcribe(self, path: Path) -> str:
        meta, card = embeddings_file.read_meta(path), self.card
        if meta.model_hash != card.hash:
            raise PrivsdkError(
                f"{path}: was encoded by {describe_model(meta.model_id, meta.model_hash)}, "
                f"not by {describe_model(card.id, card.hash)}; give that model as --model"
            )
        blocks = embeddings_file.read_blocks(path, card.width)
        best = (self._decoder.run(["scores"], protected=block)[0].argmax(axis=1).tolist() for block in blocks)
        return spell(chain.from_iterable(best), card.tokens)


def without_timing(best: Iterable[int], tokens: Sequence[str]) -> Iterator[int]:
    """Yield the tokens that spell the same text, with one blank around each, and so no pace and no pause."""
    blank, last = tokens.index(""), " "
    yield blank
    for index, _ in groupby(best):
        if tokens[index] and not tokens[index] == last == " ":
            yield from (index, blank)
            last = tokens[index]
