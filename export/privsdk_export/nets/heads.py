"""The three heads that read the 896 values of one window."""

from torch import Tensor, nn
from torch.nn import functional

from privsdk._core import DIMENSIONS
from privsdk_export.settings.recipe import Head

_MARGIN = 0.2
_SCALE = 20


def _blocks(head: Head) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for inputs, outputs, dropout in zip([DIMENSIONS, *head.widths], head.widths, head.dropout, strict=False):
        layers += [nn.Dropout(dropout), nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU()]
    return layers


class HealthHead(nn.Sequential):
    """`[windows, 896]` to `[windows, outputs]`: the log-odds of the condition, or each rating."""

    def __init__(self, head: Head, outputs: int = 1) -> None:
        super().__init__(*_blocks(head), nn.Linear(head.widths[-1], outputs))


class SpeakerHead(nn.Module):
    """`[windows, 896]` to d-vectors of unit length."""

    def __init__(self, head: Head, speakers: int) -> None:
        super().__init__()
        # Without the last ReLU, d-vectors can lie all round the sphere.
        self.embed = nn.Sequential(*_blocks(head)[:-1])
        self.centres = nn.Linear(head.widths[-1], speakers, bias=False)

    def forward(self, vectors: Tensor) -> Tensor:
        return functional.normalize(self.embed(vectors))

    def loss(self, vectors: Tensor, speakers: Tensor) -> Tensor:
        """Cross-entropy with an additive margin."""
        cosines = self(vectors) @ functional.normalize(self.centres.weight).T
        margins = _MARGIN * functional.one_hot(speakers, cosines.shape[1])
        return functional.cross_entropy(_SCALE * (cosines - margins), speakers)


class WordHead(nn.Module):
    """`[windows, 896]` to log-probabilities, `[windows * tokens_per_window, vocabulary]`; token 0 is blank.

    CTC needs a step for each token, and speech has about three letters for each window.
    """

    def __init__(self, head: Head, vocabulary: int, tokens_per_window: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *_blocks(head), nn.Linear(head.widths[-1], vocabulary * tokens_per_window)
        )
        self.vocabulary = vocabulary
        self.tokens_per_window = tokens_per_window

    def forward(self, vectors: Tensor) -> Tensor:
        return self.layers(vectors).reshape(-1, self.vocabulary).log_softmax(dim=1)

    def loss(self, vectors: Tensor, window_counts: list[int], tokens: list[Tensor]) -> Tensor:
        """CTC loss per token, for utterances whose windows stand end to end in `vectors`."""
        steps = [count * self.tokens_per_window for count in window_counts]
        lengths = [len(utterance) for utterance in tokens]
        total = functional.ctc_loss(
            nn.utils.rnn.pad_sequence(list(self(vectors).split(steps))),
            nn.utils.rnn.pad_sequence(tokens, batch_first=True).to(vectors.device),
            steps,  # type: ignore[arg-type]
            lengths,  # type: ignore[arg-type]
            reduction="sum",
            zero_infinity=True,
        )
        return total / sum(lengths)
