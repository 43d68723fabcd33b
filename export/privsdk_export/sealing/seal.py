"""Train the narrow projection to follow health and little else."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn import functional

from privsdk_export.nets.sealed import Sealed, SealedHealthHead
from privsdk_export.sealing.concepts import sex_columns, word_columns
from privsdk_export.sealing.erasure import Eraser, fit_eraser
from privsdk_export.sealing.groups import Groups, Samplers
from privsdk_export.sealing.settings import Sealing
from privsdk_export.training.multitask import Multitask
from privsdk_export.training.progress import Report

_PATIENTS, _CONTROLS, _VOICES = 192, 48, 24
_ERASER_PATIENTS, _ERASER_VOICES = 2048, 256
# The projection always has this deviation over the patients' windows, so it cannot hide by shrinking:
# a quantiser would blow up whatever was only scaled down. Its tanh stands in for the quantiser.
_DEVIATION = 1.5
_RIDGE = 0.01
_HEALTH_GAIN = 3.0


def seal(
    net: Multitask, samplers: Samplers, settings: Sealing, report: Report
) -> tuple[Sealed, SealedHealthHead]:
    """Only the projection learns. Given the chance, the pruned layers learn the patients by heart."""
    net.eval()
    sealed = Sealed(deepcopy(net.extractor).requires_grad_(False), settings)
    sealed.to(net.device).eval()
    head = SealedHealthHead(sealed.basis).to(net.device)
    # With a fixed gain, the health loss can only fall by moving the two labels' codes apart.
    nn.init.constant_(head.from_code.weight, _HEALTH_GAIN / settings.rank).requires_grad_(False)
    nn.init.zeros_(head.from_code.bias)

    sample = [samplers.patients.draw(_ERASER_PATIENTS, net.device)]
    sample += [voices.draw(_ERASER_VOICES, net.device) for voices in samplers.voices]
    features = torch.cat([groups.features for groups in sample])
    concepts = [features.new_zeros(len(features), 1)]
    if "sex" in settings.erase:
        concepts.append(sex_columns(sample))
    if "words" in settings.erase:
        concepts.append(word_columns(net, features))
    inputs = torch.cat([sealed.inputs(block) for block in features.split(1024)])
    eraser = fit_eraser(inputs, torch.cat(concepts, dim=1))

    with torch.no_grad():
        teacher = torch.cat([net.health(net.extractor(block)) for block in features.split(1024)])
        patients = len(sample[0].features)
        sealed.narrow.weight[0] = _imitate(
            ((inputs - eraser.mean) @ eraser.keep)[:patients], teacher[:patients, 0]
        )

    optimiser = torch.optim.Adam([sealed.narrow.weight, head.from_code.bias], settings.learning_rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, settings.steps)
    for step in range(settings.steps):
        optimiser.zero_grad()
        _loss(sealed, head, eraser, samplers, settings).backward()
        optimiser.step()
        schedule.step()
        report("sealing", step + 1, settings.steps)
    _fold_into_projection(sealed, eraser, sample[0])
    # Quantised codes span a little less than the tanh that stood in for them.
    head.from_code.weight /= 1 - sealed.step / 2
    return sealed, head


def _imitate(inputs: Tensor, target: Tensor) -> Tensor:
    """Return ridge weights whose output has unit deviation. From random ones, the search often stalls."""
    centred = inputs - inputs.mean(dim=0)
    ridge = _RIDGE * len(inputs) * torch.eye(inputs.shape[1], device=inputs.device)
    weights = torch.linalg.solve(centred.T @ centred + ridge, centred.T @ target)
    return weights / (centred @ weights).std()


def between_group_variance(codes: Tensor, groups: Groups) -> Tensor:
    """Return the variance of the groups' true means, summed over the k values.

    The part that comes from averaging only a few windows is taken out, or the penalty would also
    punish the variation within a speaker, which is what hides them.
    """
    means = groups.means(codes)
    sampling = (groups.means(codes**2) - means**2) / (groups.sizes[:, None] - 1).clamp(min=1)
    return (means.var(dim=0) - sampling.mean(dim=0)).sum()


def _loss(
    sealed: Sealed, head: SealedHealthHead, eraser: Eraser, samplers: Samplers, settings: Sealing
) -> Tensor:
    device, weights = sealed.basis.device, eraser.keep @ sealed.narrow.weight.T

    def project(groups: Groups, noise: float) -> Tensor:
        # One offset for a whole group, as another microphone or person would give.
        offsets = noise * torch.randn_like(groups.features[: len(groups.sizes), :, :, :1])
        return (
            sealed.inputs(groups.features + groups.spread(offsets) / sealed.extractor.feature_scale) @ weights
        )

    patients = samplers.patients.draw(_PATIENTS, device)
    projected = project(patients, settings.feature_noise)
    deviation, centre = torch.std_mean(projected, dim=0)

    def bound(projected: Tensor) -> Tensor:
        return torch.tanh((projected - centre) * _DEVIATION / deviation)

    logits = head.from_code(patients.means(bound(projected)))[:, 0]
    labels = logits.new_tensor([owner.entry.positive for owner in patients.owners])
    health = functional.binary_cross_entropy_with_logits(logits, labels)

    controls = samplers.controls.draw(_CONTROLS, device)
    typical = controls.means(bound(project(controls, 0))).mean(dim=0)
    penalties = settings.weight_penalty * (weights * _DEVIATION / deviation).square().sum()
    for sampler, weight in zip(samplers.voices, samplers.voice_weights, strict=True):
        voices = sampler.draw(_VOICES, device)
        codes = bound(project(voices, settings.feature_noise / 2))
        # People without a label are taken to be mostly healthy, so on average they should match controls.
        offset = (voices.means(codes).mean(dim=0) - typical).square().sum()
        penalties = penalties + settings.speaker_penalty * weight * between_group_variance(codes, voices)
        penalties = penalties + settings.corpus_penalty * offset / len(samplers.voices)
    return health + penalties / settings.rank


@torch.no_grad()
def _fold_into_projection(sealed: Sealed, eraser: Eraser, patients: Groups) -> None:
    """Make erasure and standardisation part of the one linear layer that is exported."""
    weights = eraser.keep @ sealed.narrow.weight.T
    deviation, centre = torch.std_mean(sealed.inputs(patients.features) @ weights, dim=0)
    sealed.narrow.weight.copy_((weights * _DEVIATION / deviation).T)
    sealed.narrow.bias.copy_(-centre * _DEVIATION / deviation)
