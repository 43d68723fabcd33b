"""Train the narrow projection to follow health and little else."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk_export.nets.sealed import Sealed, SealedHealthHead
from privsdk_export.recipe import Sealing
from privsdk_export.sealing.concepts import sex_columns, word_columns
from privsdk_export.sealing.erasure import Eraser, fit_eraser
from privsdk_export.sealing.groups import Groups, GroupSampler
from privsdk_export.training.multitask import Multitask
from privsdk_export.training.progress import Report

_PATIENTS, _VOICES = 192, 48
_ERASER_PATIENTS, _ERASER_VOICES = 1024, 256
_STEPS_PER_ERASER = 50
# The projection always has this deviation over the patients' windows, so it cannot hide by shrinking:
# a quantiser would blow up whatever was only scaled down. Its tanh stands in for the quantiser.
_DEVIATION = 1.5
_HEALTH_GAIN = 3.0
_CENTRE_PENALTY = 0.5


def seal(
    net: Multitask, patients: GroupSampler, voices: GroupSampler, settings: Sealing, report: Report
) -> tuple[Sealed, SealedHealthHead]:
    net.eval()
    sealed = Sealed(deepcopy(net.extractor), settings.rank, settings.levels).to(net.device).eval()
    head = SealedHealthHead(sealed.basis).to(net.device)
    # With a fixed gain, the health loss can only fall by moving the two labels' codes apart.
    nn.init.constant_(head.from_code.weight, _HEALTH_GAIN / settings.rank).requires_grad_(False)
    nn.init.zeros_(head.from_code.bias)
    optimiser = torch.optim.Adam(
        [
            {"params": [sealed.narrow.weight, head.from_code.bias], "lr": settings.learning_rate},
            {"params": sealed.extractor.parameters(), "lr": settings.extractor_learning_rate},
        ]
    )
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, settings.steps)
    sample = [patients.draw(_ERASER_PATIENTS, net.device), voices.draw(_ERASER_VOICES, net.device)]
    sample_features = torch.cat([groups.features for groups in sample])
    concepts = [sample_features.new_zeros(len(sample_features), 1)]
    if "sex" in settings.erase:
        concepts.append(sex_columns(sample))
    if "words" in settings.erase:
        concepts.append(word_columns(net, sample_features))

    @torch.no_grad()
    def refit() -> Eraser:
        inputs = torch.cat([sealed.inputs(block) for block in sample_features.split(1024)])
        return fit_eraser(inputs, torch.cat(concepts, dim=1))

    for step in range(settings.steps):
        if step % _STEPS_PER_ERASER == 0:
            eraser = refit()
        batch = patients.draw(_PATIENTS, net.device), voices.draw(_VOICES, net.device)
        optimiser.zero_grad()
        _loss(sealed, head, eraser, *batch, settings).backward()
        optimiser.step()
        schedule.step()
        report("sealing", step + 1, settings.steps)
    _fold_into_projection(sealed, refit(), sample[0])
    with torch.no_grad():
        # Quantised codes span a little less than the tanh that stood in for them.
        head.from_code.weight /= 1 - sealed.step / 2
    return sealed, head


def between_group_variance(codes: Tensor, groups: Groups) -> Tensor:
    """Return the variance of the groups' true means, summed over the k values.

    The part that comes from averaging only a few windows is taken out, or the penalty would also
    punish the variation within a speaker, which is what hides them.
    """
    means = groups.means(codes)
    sampling = (groups.means(codes**2) - means**2) / (groups.sizes[:, None] - 1).clamp(min=1)
    return (means.var(dim=0) - sampling.mean(dim=0)).sum()


def _loss(
    sealed: Sealed,
    head: SealedHealthHead,
    eraser: Eraser,
    patients: Groups,
    voices: Groups,
    settings: Sealing,
) -> Tensor:
    weights = eraser.keep @ sealed.narrow.weight.T

    def project(groups: Groups, noise: float) -> Tensor:
        # One offset for a whole group, as another microphone or person would give.
        offsets = noise * torch.randn_like(groups.features[: len(groups.sizes), :, :, :1])
        return (
            sealed.inputs(groups.features + groups.spread(offsets) / sealed.extractor.feature_scale) @ weights
        )

    projected = project(patients, settings.feature_noise)
    deviation, centre = torch.std_mean(projected, dim=0)
    scale = _DEVIATION / deviation
    scores = patients.means(torch.tanh((projected - centre) * scale))
    labels = scores.new_tensor([owner.entry.positive for owner in patients.owners])
    health = functional.binary_cross_entropy_with_logits(head.from_code(scores)[:, 0], labels)

    codes = torch.tanh((project(voices, settings.feature_noise / 2) - centre) * scale)
    # People without a label are taken to be mostly healthy, so on average they should score like controls.
    controls = (1 - labels) @ scores / (1 - labels).sum().clamp(min=1)
    offset = (voices.means(codes).mean(dim=0) - controls).square().sum()
    speakers = between_group_variance(codes, voices) + _CENTRE_PENALTY * offset
    size = (weights * scale).square().sum()
    return health + (settings.speaker_penalty * speakers + settings.weight_penalty * size) / settings.rank


@torch.no_grad()
def _fold_into_projection(sealed: Sealed, eraser: Eraser, patients: Groups) -> None:
    """Make erasure and standardisation part of the one linear layer that is exported."""
    weights = eraser.keep @ sealed.narrow.weight.T
    deviation, centre = torch.std_mean(sealed.inputs(patients.features) @ weights, dim=0)
    sealed.narrow.weight.copy_((weights * _DEVIATION / deviation).T)
    sealed.narrow.bias.copy_(-centre * _DEVIATION / deviation)
