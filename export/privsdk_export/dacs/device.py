"""The device's half: audio to protected embeddings, in flat memory and without torch."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from privsdk._audio import AudioFile, Converter
from privsdk._core import SAMPLE_RATE, PrivsdkError
from privsdk_export.dacs import embeddings_file
from privsdk_export.dacs.card import ENCODER_FILE, GATE_FILE, INT8_ENCODER_FILE, load_graph, read_card
from privsdk_export.dacs.server import without_timing

MIN_SECONDS = 0.1
# Memory grows with a piece's length, and a frame needs speech on both sides.
_KEPT_SECONDS, _CONTEXT_SECONDS = 8, 1
_PAUSE_FRAMES = 7


class Device:
    def __init__(
        self, folder: Path, *, p: int | None = None, int8: bool = False, sample: bool = False
    ) -> None:
        self.card = card = read_card(folder)
        if card.p is None and (p or sample):
            raise PrivsdkError(f"{folder}: the model {card.id} has no gate; leave out --p and --sample")
        self.meta = embeddings_file.Meta(
            model_id=card.id, model_hash=card.hash, p=card.p if p is None else p, int8=int8, sampled=sample
        )
        self._encoder = load_graph(folder, INT8_ENCODER_FILE if int8 else ENCODER_FILE, card)
        self._gate = load_graph(folder, GATE_FILE, card)
        self._random = np.random.default_rng()

    def encode_file(self, source: Path, output: Path, *, force: bool = False) -> tuple[int, float, list[str]]:
        """Write `output`. Return its frames, the seconds heard, and warnings, which stay on the device."""
        with AudioFile(source) as audio:
            converter = Converter(audio.sample_rate, str(source))

            def samples() -> Iterator[np.ndarray]:
                yield from map(converter.push, audio.blocks())
                yield converter.flush()

            frames = embeddings_file.write(
                output, self.meta, self.card.width, self.encode(samples()), force=force
            )
            silence = [] if converter.has_signal else ["holds no signal; check the microphone"]
            return frames, converter.seconds, [*audio.warnings, *converter.warnings, *silence]

    def encode(self, chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Take samples at 16 kHz in chunks of any size, and yield `[frames, width]` blocks."""
        blocks = self._frames(chunks)
        if self.card.keeps_timing:
            return blocks
        best = (index for block in blocks for index in block.argmax(axis=1).tolist())
        return (np.eye(1, self.card.width, index) for index in without_timing(best, self.card.tokens))

    def _frames(self, chunks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for piece, kept in pieces(chunks, self.card.hop_samples):
            (embeddings,) = self._encoder.run(["embeddings"], samples=piece)
            yield self._protect(embeddings[kept])

    def _protect(self, embeddings: np.ndarray) -> np.ndarray:
        if self.card.p is None:
            return self._gate.run(["protected"], embeddings=embeddings)[0]
        noise = np.zeros_like(embeddings)
        if self.meta.sampled:
            noise[:] = self._random.logistic(size=noise.shape)
        p = np.array(self.meta.p, np.int64)
        return self._gate.run(["protected"], embeddings=embeddings, p=p, noise=noise)[0]


def pieces(chunks: Iterable[np.ndarray], hop_samples: int) -> Iterator[tuple[np.ndarray, slice]]:
    """Yield overlapping pieces of a recording, each with the frames that no other piece gives."""
    step, context = (
        round(seconds * SAMPLE_RATE / hop_samples) for seconds in (_KEPT_SECONDS, _CONTEXT_SECONDS)
    )
    length = (step + 2 * context) * hop_samples
    pending, first = np.empty(0, np.float32), 0
    for chunk in chunks:
        pending = np.concatenate([pending, chunk])
        while len(pending) > length:
            # Two pieces may place a letter differently, and so double or lose it. They meet in a pause.
            earliest = context + step // 2
            frames = pending[: (context + step) * hop_samples].reshape(-1, hop_samples)[earliest:]
            power = np.convolve(frames.var(axis=1), np.ones(_PAUSE_FRAMES), "valid")
            seam = earliest + int(power.argmin()) + _PAUSE_FRAMES // 2
            yield pending[:length], slice(first, seam)
            pending, first = pending[(seam - context) * hop_samples :], context
    if len(pending) >= MIN_SECONDS * SAMPLE_RATE:
        yield pending, slice(first, None)
