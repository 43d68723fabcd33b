"""The small network that says whether a window holds speech."""

import torch
from torch import Tensor, nn

_WIDTH = 40


class SpeechCheck(nn.Module):
    """A front end's `[batch, channels, 1, frames]` to the probability of speech, `[batch]`."""

    threshold: Tensor
    feature_mean: Tensor
    feature_scale: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.frames = nn.Linear(channels, _WIDTH)
        self.window = nn.Sequential(nn.Linear(2 * _WIDTH, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, 1))
        self.register_buffer("threshold", torch.tensor(0.5))
        self.register_buffer("feature_mean", torch.zeros(channels))
        self.register_buffer("feature_scale", torch.ones(channels))

    def logits(self, features: Tensor) -> Tensor:
        if features.shape[1] > len(self.feature_mean):  # The rest are the samples for a user's own network.
            features = features[:, : len(self.feature_mean)]
        standard = (features[:, :, 0].transpose(1, 2) - self.feature_mean) * self.feature_scale
        frames = self.frames(standard).relu()
        return self.window(torch.cat([frames.mean(dim=1), frames.amax(dim=1)], dim=1))[:, 0]

    def forward(self, features: Tensor) -> Tensor:
        return torch.sigmoid(self.logits(features))
