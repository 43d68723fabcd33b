"""A speech recogniser, trained by CTC on vectors that it first spreads over shorter frames."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from privsdk_export.evaluation.attackers.networks import Block, as_inputs, fit, seeded

# Speech has about 14 letters a second, and CTC needs a frame for each and room for blanks.
_FRAMES_PER_SECOND = 26
_CROP_SECONDS = 2.3
_DIRECTIONS = 128
_CHANNELS = 96
_BLOCKS = 4
_BATCH = 32
_INPUT_NOISE = 0.15


class _Recogniser(nn.Module):
    def __init__(self, width: int, frames_per_vector: int, letters: int) -> None:
        super().__init__()
        self.spread = nn.Linear(width, frames_per_vector * _CHANNELS)
        self.blocks = nn.Sequential(*(Block(_CHANNELS, 7) for _ in range(_BLOCKS)), nn.LayerNorm(_CHANNELS))
        self.spelling = nn.Linear(_CHANNELS, 1 + letters)
        self.sounding = nn.Linear(_CHANNELS, letters)

    def forward(self, vectors: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Return CTC's log probabilities, and logits of the letter that sounds in each frame."""
        frames = self.blocks(self.spread(vectors).reshape(len(vectors), -1, _CHANNELS))
        return self.spelling(frames).log_softmax(dim=2), self.sounding(frames)


def spell(
    whitened: Sequence[np.ndarray],
    letters: Sequence[np.ndarray],
    positions: Sequence[np.ndarray],
    hop_seconds: float,
    steps: int,
) -> list[np.ndarray]:
    """Learn from the first recordings, and return the rest as log probabilities [frame, 1 + letter].

    `letters` number the first recordings' transcripts, and `positions` say where each letter starts,
    counted in vectors. Column 0 of the result is the blank.
    """
    # A gentle taper lets the widest directions be learned first, and hides none.
    taper = 2 / torch.sqrt(1 + torch.arange(min(whitened[0].shape[1], _DIRECTIONS)) / 4)
    inputs = [taper * (vectors - vectors.mean(dim=0)) for vectors in as_inputs(whitened, _DIRECTIONS)]
    known, text = torch.cat(inputs[: len(letters)]), torch.tensor(np.concatenate(letters))
    firsts = np.cumsum([0, *map(len, inputs)])
    starts = np.concatenate([first + own for first, own in zip(firsts, positions, strict=False)])
    per_vector = max(round(_FRAMES_PER_SECOND * hop_seconds), 1)
    frame_middles = (np.arange(len(known) * per_vector) + 0.5) / per_vector
    sounding = text[np.maximum(np.searchsorted(starts, frame_middles) - 1, 0)].reshape(-1, per_vector)
    crop = min(max(round(_CROP_SECONDS / hop_seconds), 1), len(known))
    with seeded() as random:
        network = _Recogniser(known.shape[1], per_vector, int(text.max()) + 1)

        def next_loss() -> torch.Tensor:
            drawn = random.integers(len(known) - crop + 1, size=(_BATCH, 1)) + np.arange(crop)
            spelled, sounded = network(
                known[drawn] + _INPUT_NOISE * torch.randn(*drawn.shape, known.shape[1])
            )
            spans = np.searchsorted(starts, drawn[:, :1] + [0, crop])
            spelling_loss = functional.ctc_loss(
                spelled.transpose(0, 1),
                1 + torch.cat([text[first:stop] for first, stop in spans]),
                torch.full([_BATCH], crop * per_vector),
                torch.tensor(np.diff(spans)[:, 0]),
                zero_infinity=True,
            )
            return spelling_loss + functional.cross_entropy(sounded.flatten(0, 1), sounding[drawn].flatten())

        fit(network, next_loss, steps, peak_rate=1.5e-2)
    return [network(vectors[None])[0][0].numpy() for vectors in inputs[len(letters) :]]
