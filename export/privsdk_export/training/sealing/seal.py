"""Fit the narrow projection to follow health and little else, by penalised least squares."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from privsdk_export.nets.sealed import Sealed, SealedHealthHead
from privsdk_export.settings.sealing import Sealing
from privsdk_export.training.sealing.concepts import confounders, sex_traces
from privsdk_export.training.sealing.erasure import guarded_directions
from privsdk_export.training.sealing.groups import Groups, patient_groups, patient_windows, voice_groups
from privsdk_export.training.utterances import Utterance, for_task, through

# The projection always has this deviation over the patients' windows, so it cannot hide by shrinking.
# After the tanh, it fills the levels about equally.
_DEVIATION = 0.9
_SMALLEST_DEVIATION = 1e-3
_SMALLEST_RIDGE = 1e-6


@torch.no_grad()
def seal(sealed: Sealed, inputs: Sequence[Utterance], settings: Sealing, *words: Tensor) -> SealedHealthHead:
    """Fit the projection of `sealed` to utterances of its `inputs`, without any traces of `words`.

    Only the projection learns. Given the chance, the pruned layers learn the patients by heart.
    """
    windows = patient_windows(inputs, settings.matched_weight)
    patients, voices = patient_groups(inputs, settings.matched_weight), voice_groups(inputs)

    traces = [windows.means.new_zeros(len(windows.centre), 1), *words]
    if "sex" in settings.erase:
        traces += [sex_traces(groups) for groups in (patients, *voices)]

    ridge = torch.full_like(windows.centre, settings.weight_penalty + settings.feature_noise**2)
    variances = windows.covariance.diagonal().clamp(min=_SMALLEST_DEVIATION**2)
    penalty = torch.diag((ridge + _SMALLEST_RIDGE) * variances) + identity_penalty(patients, voices, settings)
    weights = fit_projection(patients, penalty, torch.cat(traces, dim=1), windows.covariance, settings.rank)
    sealed.narrow.weight.copy_(_DEVIATION * weights.T)
    sealed.narrow.bias.copy_(-_DEVIATION * windows.centre @ weights)
    codes = through(for_task(inputs, "health"), lambda copy: sealed.code_and_margin(copy)[0])
    head = SealedHealthHead(sealed.basis)
    head.from_code = fit_head(patient_groups(codes, settings.matched_weight), penalty=1)
    return head


def identity_penalty(patients: Groups, voices: Sequence[Groups], settings: Sealing) -> Tensor:
    """Return the quadratic form that charges a projection for telling speakers or corpora apart."""
    # People without a label are taken to be mostly healthy, so on average they should match controls.
    controls = patients.where(patients.column(lambda entry: entry.positive) == 0).centre
    shares = [corpus.entries[0].settings.weight for corpus in voices]
    penalty = controls.new_zeros(len(controls), len(controls))
    for corpus, share in zip(voices, shares, strict=True):
        offset = corpus.centre - controls
        penalty += settings.speaker_penalty * share / sum(shares) * corpus.covariance
        penalty += settings.corpus_penalty / len(voices) * torch.outer(offset, offset)
    return penalty


def fit_projection(
    patients: Groups, penalty: Tensor, traces: Tensor, covariance: Tensor, rank: int
) -> Tensor:
    """Return `[width, rank]` weights that read none of the `traces`.

    Under `covariance`, their outputs are uncorrelated and have unit variance. Each is the best
    predictor of the label that those before it leave possible.
    """
    inputs, labels = _unexplained(patients)
    curvature, slope = inputs.T @ inputs + penalty, inputs.T @ labels
    found = []
    for _ in range(rank):
        free = guarded_directions(traces)
        weights = free @ torch.linalg.solve(free.T @ curvature @ free, free.T @ slope)
        found.append(weights / (weights @ covariance @ weights).sqrt().clamp(min=1e-12))
        traces = torch.column_stack([traces, covariance @ found[-1]])
    return torch.column_stack(found)


def _unexplained(patients: Groups) -> tuple[Tensor, Tensor]:
    """Return the inputs and the labels, weighted for least squares, less what the confounders explain.

    With room for one signal only, age would otherwise take it wherever the patients are older.
    """
    labels = 2 * patients.column(lambda entry: entry.target) - 1
    scale = patients.weights.sqrt()[:, None]
    both, known = scale * torch.column_stack([patients.means, labels]), scale * confounders(patients)
    both = both - known @ (torch.linalg.pinv(known, rtol=1e-9) @ both)
    return both[:, :-1], both[:, -1]


@torch.no_grad()
def fit_head(patients: Groups, penalty: float) -> nn.Linear:
    """Return a ridge regression of the label on each recording's mean.

    Its output is standardised over the recordings, so that one calibration fits every fold's model.
    """
    covariance = patients.covariance
    ridge = torch.diag(penalty * covariance.diagonal() + _SMALLEST_RIDGE)
    weights = fit_projection(patients, ridge, ridge.new_zeros(len(ridge), 1), covariance, rank=1)
    head = nn.Linear(len(weights), 1)
    head.weight.copy_(weights.T)
    head.bias.copy_(-patients.centre @ weights)
    return head
