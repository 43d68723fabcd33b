"""What is learned from the segments: the teacher's values and the measures, and then who speaks."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk_export.data.cache import Checkpoint
from privsdk_export.jobs.progress import Report
from privsdk_export.nets.descent import Saving, descend, one_cycle
from privsdk_export.nets.extractor import Extractor
from privsdk_export.nets.front_ends import FRONT_ENDS
from privsdk_export.settings.architecture import Architecture
from privsdk_export.settings.backbone import Distillation, Schedule, SpeakerModel
from privsdk_export.training.backbone.segments import WINDOWS, Segments

_SAMPLED_SEGMENTS = 4000
_COSINE_SCALE = 30
_SHIFT_KNOTS = 10
_TRIAL_WINDOWS = 5


class Embedding(nn.Module):
    """A front end's features to `[batch, dimensions]`, through a backbone with a new last layer.

    The direction says who speaks. The length, below 1, says how much the window tells.
    """

    def __init__(self, backbone: Extractor, dimensions: int) -> None:
        super().__init__()
        self.extractor = deepcopy(backbone)
        self.extractor.output = nn.Linear(backbone.output.in_features, dimensions)

    def forward(self, features: Tensor) -> Tensor:
        outputs = self.extractor.output(self.extractor.summarise(features))
        return outputs / (1 + (outputs * outputs).sum(dim=1, keepdim=True)).sqrt()


def distil(
    segments: Segments,
    architecture: Architecture,
    settings: Distillation,
    device: torch.device,
    checkpoint: Checkpoint,
    report: Report,
) -> Extractor:
    """Return an extractor whose outputs are the standardised targets.

    Windows differ mostly in what is said. A health head reads their mean, so that has a loss of its own.
    """
    segments = replace(
        segments, heard=segments.heard[segments.taught], speech=segments.speech[segments.taught]
    )
    features = segments.features(FRONT_ENDS[architecture.front_end](), device)
    speech, targets = segments.speech.to(device), segments.targets.to(device)
    extractor = Extractor(architecture).to(device)
    some = torch.randperm(len(features))[:_SAMPLED_SEGMENTS]
    extractor.standardise_to(features[some, 0][speech[some] > 0].float())
    spread, centre = torch.std_mean(targets[some][speech[some] > 0].float(), dim=0)
    spread = spread.clamp(min=1e-3)
    spread_of_means = _mean(targets[some].float() / spread, speech[some]).std(dim=0).clamp(min=0.1)

    def loss() -> Tensor:
        rows = torch.randint(len(features), (settings.batch_segments,), device=device)
        heard = features[rows, torch.randint_like(rows, features.shape[1])].flatten(0, 1).float()
        outputs = extractor.output(extractor.summarise(heard))
        errors = outputs.unflatten(0, (-1, WINDOWS)) - (targets[rows] - centre) / spread
        of_means = (_mean(errors, speech[rows]) / spread_of_means).square().mean()
        return _mean(errors.square(), speech[rows]).mean() + settings.segment_weight * of_means

    _descend(loss, extractor, settings, "distilling", checkpoint, report)
    return extractor.cpu().eval()


def learn_speakers(
    segments: Segments,
    backbone: Extractor,
    settings: SpeakerModel,
    device: torch.device,
    checkpoint: Checkpoint,
    report: Report,
) -> Embedding:
    """Classify the voices, with an additive margin, by the weighted mean of a few windows' cosines."""
    features = segments.features(FRONT_ENDS[backbone.architecture.front_end](), device)
    speech, voices = segments.speech.to(device), segments.voices.to(device)
    counts = voices.bincount()
    odds = counts[voices] ** -0.5
    network = Embedding(backbone, settings.dimensions).to(device).train()
    scale = network.extractor.feature_scale
    centres = nn.Parameter(0.1 * torch.randn(len(counts), settings.dimensions, device=device))

    def loss() -> Tensor:
        rows = odds.multinomial(settings.batch_segments, replacement=True)
        places = (speech[rows] + 1e-3).multinomial(_TRIAL_WINDOWS)
        heard = features[rows[:, None], torch.randint_like(rows, features.shape[1])[:, None], places]
        shifts = settings.spectral_shift * _smooth_noise(len(rows), len(scale), device) / scale
        windows = network((heard + shifts[:, None]).flatten(0, 1)).unflatten(0, places.shape)
        chosen = speech[rows[:, None], places]
        means = _mean(windows, chosen) / _mean(windows.norm(dim=2, keepdim=True), chosen)
        cosines = means @ functional.normalize(centres).T
        margins = torch.zeros_like(cosines).scatter(1, voices[rows, None], settings.margin)
        return functional.cross_entropy(_COSINE_SCALE * (cosines - margins), voices[rows])

    learning = nn.ModuleList([network, nn.ParameterList([centres])])
    _descend(loss, learning, settings, "learning speakers", checkpoint, report)
    return network.cpu().eval()


def _smooth_noise(count: int, channels: int, device: torch.device) -> Tensor:
    """Return `[count, channels, 1, 1]`, alike in neighbouring channels, as a microphone's colouring is."""
    knots = torch.randn(count, 1, _SHIFT_KNOTS, device=device)
    return functional.interpolate(knots, channels, mode="linear").reshape(count, channels, 1, 1)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    """`[segments, windows, width]` to `[segments, width]`."""
    return (values * weights[..., None]).sum(dim=1) / weights.sum(dim=1, keepdim=True)


def _descend(
    loss: Callable[[], Tensor],
    network: nn.Module,
    settings: Schedule,
    title: str,
    checkpoint: Checkpoint,
    report: Report,
) -> None:
    descend(
        loss,
        torch.optim.AdamW(network.parameters(), settings.learning_rate, weight_decay=settings.weight_decay),
        settings.steps,
        title=title,
        schedule=one_cycle,
        saving=Saving(checkpoint, {"network": network}),
        after_step=lambda done: report(title, done, settings.steps),
    )
