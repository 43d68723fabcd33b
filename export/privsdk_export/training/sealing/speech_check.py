"""A learned check that drops windows of noise which webrtcvad takes for speech."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk_export.data.corpora import grouped
from privsdk_export.data.sounds import make_sound
from privsdk_export.nets.spectra import FrontEnd
from privsdk_export.training.batches import draw
from privsdk_export.training.utterances import Utterance, through, window_features

_WIDTH = 32
_STEPS = 600
_BATCH_WINDOWS = 256
_SYNTHETIC_SOUNDS = 1000
# The detector also passes breaths and the edges of pauses. Taught as speech, they would let noise through.
_PAUSES_IN_SPEECH = 0.02


class SpeechCheck(nn.Module):
    """A front end's `[batch, channels, 1, frames]` to the probability of speech, `[batch]`."""

    threshold: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.frames = nn.Sequential(nn.BatchNorm2d(channels), nn.Conv2d(channels, _WIDTH, 1), nn.ReLU())
        self.window = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1))
        self.register_buffer("threshold", torch.tensor(0.5))

    def logits(self, features: Tensor) -> Tensor:
        side_by_side = features.contiguous(memory_format=torch.channels_last)
        return self.window(self.frames(side_by_side).mean(dim=3).flatten(1))[:, 0]

    def forward(self, features: Tensor) -> Tensor:
        return torch.sigmoid(self.logits(features))

    @torch.no_grad()
    def keep_speech(self, utterances: Sequence[Utterance]) -> list[Utterance]:
        """Return the utterances as a device would pass them on."""
        kept = []
        for utterance, scores in zip(utterances, through(utterances, self), strict=True):
            pairs = zip(utterance.copies, scores.copies, strict=True)
            copies = [copy[own >= self.threshold] for copy, own in pairs]
            if len(copies[0]):
                kept.append(replace(utterance, copies=[copy for copy in copies if len(copy)]))
        return kept


def train_speech_check(
    train: Sequence[Utterance], validation: Sequence[Utterance], front_end: FrontEnd, speech_kept: float
) -> SpeechCheck:
    """Return a check that lets `speech_kept` of the validation speech through, averaged over corpora."""
    random = np.random.default_rng(draw(2**31))
    sounds = [
        window_features(make_sound(random), front_end, only_speech=False) for _ in range(_SYNTHETIC_SOUNDS)
    ]
    speech = _windows_by_corpus(train, noise=False)
    others = [torch.cat(sounds), *_windows_by_corpus(train, noise=True)]
    check = SpeechCheck(front_end.channels)
    optimiser = torch.optim.AdamW(check.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=_STEPS)
    for _ in range(_STEPS):
        positives, negatives = _draw_evenly(speech, _BATCH_WINDOWS), _draw_evenly(others, _BATCH_WINDOWS)
        on_speech, on_others = check.logits(torch.cat([positives, negatives])).tensor_split([len(positives)])
        surest = on_speech.topk(round(len(positives) * (1 - _PAUSES_IN_SPEECH))).values
        optimiser.zero_grad()
        (functional.softplus(-surest).mean() + functional.softplus(on_others).mean()).backward()
        optimiser.step()
        schedule.step()
    as_recorded = [replace(utterance, copies=[utterance.features]) for utterance in validation]
    with torch.no_grad():
        scores = check.eval()(_draw_evenly(_windows_by_corpus(as_recorded, noise=False), 32 * _BATCH_WINDOWS))
    check.threshold.copy_(scores.quantile(1 - speech_kept))
    return check


def _windows_by_corpus(utterances: Sequence[Utterance], *, noise: bool) -> list[Tensor]:
    chosen = [one for one in utterances if ("noise" in one.entry.settings.tasks) == noise]
    corpora = grouped(chosen, lambda utterance: utterance.entry.corpus)
    return [torch.cat([copy for utterance in own for copy in utterance.copies]) for own in corpora]


def _draw_evenly(sources: Sequence[Tensor], count: int) -> Tensor:
    return torch.cat(
        [windows[torch.randint(len(windows), (-(-count // len(sources)),))] for windows in sources]
    )
