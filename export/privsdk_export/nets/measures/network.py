"""The one learned part: where speech is, how many syllables it has, and how it was recorded."""

from typing import NamedTuple

from torch import Tensor, nn

from privsdk_export.nets.measures.frames import FEATURES

MAX_SNR_DB = 45
LOWEST_EDGE_HZ, LOW_OCTAVES = 60, 3
HIGH_OCTAVES = 1.5
"""How far below 8 kHz the band can end."""

_CONDITIONS = 4
_DILATIONS = (1, 2, 4, 8, 1)


class Heard(NamedTuple):
    speech_logit: Tensor
    """`[batch, frames]`."""
    syllables: Tensor
    """`[batch, frames]`. Their sum over some speech is its count."""
    conditions: Tensor
    """`[batch, 4]`: the signal-to-noise ratio, the reverberation and the ends of the band, each 0 to 1."""
    hidden: Tensor


class SpeechNetwork(nn.Module):
    """Two-dimensional convolutions of height 1, which ONNX Runtime runs faster than one-dimensional ones."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem = nn.Conv2d(FEATURES, width, (1, 3), padding=(0, 1))
        self.layers = nn.ModuleList(
            nn.Conv2d(width, width, (1, 3), padding=(0, step), dilation=(1, step)) for step in _DILATIONS
        )
        self.of_frames = nn.Conv2d(width, 3, 1)
        self.for_conditions = nn.Conv2d(width, width, 1)
        self.conditions = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, _CONDITIONS))

    def forward(self, features: Tensor) -> Heard:
        """Take `[batch, FEATURES, frames]`. A frame hears 0.35 s each way, and no silence beyond."""
        hidden = self.stem(features[:, :, None]).relu()
        for layer in self.layers:
            hidden = hidden + layer(hidden).relu()
        speech, syllables, attention = self.of_frames(hidden)[:, :, 0].unbind(dim=1)
        pooled = self.for_conditions(hidden).relu()[:, :, 0] @ attention.softmax(dim=1)[:, :, None]
        return Heard(speech, (syllables - 2).sigmoid(), self.conditions(pooled[:, :, 0]), hidden[:, :, 0])
