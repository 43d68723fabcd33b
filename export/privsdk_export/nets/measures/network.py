"""The one learned part: where the person's speech is, what it is, and how it was recorded."""

from typing import NamedTuple

from torch import Tensor, nn

from privsdk_export.nets.measures.frames import FEATURES

MAX_SNR_DB = 45
LOWEST_EDGE_HZ, LOW_OCTAVES = 60, 3
HIGH_OCTAVES = 1.5
"""How far below 8 kHz the band can end."""
FAINTEST_VOICES_DB = 35
"""How far below the speech other voices still count."""
MAX_SUPPRESSION_DB = 20
CONDITIONS = ("snr", "reverberation", "band_low", "band_high", "other_voices", "suppression")
UTTERANCES = ("talk", "vowel", "syllables")
USUAL_FORMANTS_HZ = (500, 1500)

_FIRST_DILATIONS, _LAST_DILATIONS = (1, 2, 4, 8), (16, 2, 1)


class Heard(NamedTuple):
    """Each `[batch, frames]`, unless it says otherwise."""

    speech_logit: Tensor
    """The nearest person's own talk, whisper, vowel or syllable."""
    unpitched_logit: Tensor
    """Whisper, or creak below the lowest pitch that can be tracked."""
    onset_logit: Tensor
    """Peaks where a repeated syllable begins."""
    syllables: Tensor
    """Their sum over some talk is its count."""
    utterance_logits: Tensor
    """`[batch, UTTERANCES, frames]`."""
    formants: Tensor
    """`[batch, 2, frames]`, in octaves above `USUAL_FORMANTS_HZ`."""
    conditions: Tensor
    """`[batch, CONDITIONS]`, each 0 to 1."""
    presence_logit: Tensor
    """`[batch]`: whether anybody speaks at all."""
    hidden: Tensor


class SpeechNetwork(nn.Module):
    """Two-dimensional convolutions of height 1, which ONNX Runtime runs faster than one-dimensional ones."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.stem = _convolution(FEATURES, width, 1)
        self.first, self.last = (
            nn.ModuleList(_convolution(width, width, step) for step in steps)
            for steps in (_FIRST_DILATIONS, _LAST_DILATIONS)
        )
        self.context, self.conditions = _Pooled(width, width), _Pooled(width, len(CONDITIONS) + 1)
        self.of_frames = nn.Conv2d(width, 6 + len(UTTERANCES), 1)

    def forward(self, features: Tensor) -> Heard:
        """Take `[batch, FEATURES, frames]`. A frame hears 0.7 s each way, and a summary of the whole."""
        hidden = self.stem(features[:, :, None]).relu()
        for layer in self.first:
            hidden = hidden + layer(hidden).relu()
        # Whether a voice is the nearest one shows only against the rest of the recording.
        hidden = hidden + self.context(hidden)[:, :, None, None]
        for layer in self.last:
            hidden = hidden + layer(hidden).relu()
        single, utterance, formants = self.of_frames(hidden)[:, :, 0].split([4, len(UTTERANCES), 2], dim=1)
        speech, unpitched, onset, syllables = single.unbind(dim=1)
        counted, pooled = (syllables - 2).sigmoid(), self.conditions(hidden)
        return Heard(
            speech,
            unpitched,
            onset,
            counted,
            utterance,
            formants,
            pooled[:, 1:],
            pooled[:, 0],
            hidden[:, :, 0],
        )


class _Pooled(nn.Module):
    """From `[batch, width, 1, frames]` to `[batch, outputs]`, by the frames that two attentions choose."""

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.values, self.attention = nn.Conv2d(width, width, 1), nn.Conv2d(width, 2, 1)
        self.output = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, outputs))

    def forward(self, hidden: Tensor) -> Tensor:
        attention = self.attention(hidden)[:, :, 0].softmax(dim=2)
        return self.output((self.values(hidden).relu()[:, :, 0] @ attention.transpose(1, 2)).flatten(1))


def _convolution(inputs: int, outputs: int, step: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, (1, 3), padding=(0, step), dilation=(1, step))
