"""What must not decide the projection: confounders of the label, and the concepts that sealing erases."""

from collections.abc import Callable, Hashable

import torch
from torch import Tensor
from torch.nn import functional

from privsdk_export.training.catalogue import Entry
from privsdk_export.training.multitask import Multitask
from privsdk_export.training.sealing.groups import Groups

# Each erased direction is lost to the health task too, so only the word head's strongest go.
_WORD_DIRECTIONS = 3


def confounders(groups: Groups) -> Tensor:
    """Return `[groups, columns]`: each corpus's own constant and, beside plain labels, age and sex.

    A rating is of the voice itself, so what it shares with age is no accident of who was recruited.
    """
    if groups.entries[0].targets:
        return _indicators(groups, _corpus)
    ages = _centred(groups, groups.column(lambda entry: entry.recording.age), _corpus)
    sexes = _centred(groups, groups.column(_sex), _corpus)
    corpora = _indicators(groups, _corpus)
    return torch.cat([corpora, corpora * ages[:, None], corpora * sexes[:, None]], dim=1)


def sex_traces(groups: Groups) -> Tensor:
    """Return `[width, corpora]`: how the inputs vary with sex among people who share a label.

    Each corpus has its own, as sex shows differently in a vowel and in a sentence.
    """
    sexes = _centred(groups, groups.column(_sex), lambda entry: (entry.corpus, entry.positive))
    return groups.means.T @ (_indicators(groups, _corpus) * (groups.weights * sexes)[:, None])


@torch.no_grad()
def word_traces(net: Multitask, features: Tensor, inputs: Tensor) -> Tensor:
    """Return `[width, 3]`: how the inputs vary with the word head's expected token counts."""
    assert net.words
    tokens = net.words(net.extractor(features.to(net.device))).exp().cpu().double()
    counts = tokens.reshape(len(features), -1, net.words.vocabulary).sum(dim=1)
    centred = counts - counts.mean(dim=0)
    strongest = torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -_WORD_DIRECTIONS:]
    return inputs.T @ centred @ strongest / len(inputs)


def _corpus(entry: Entry) -> str:
    return entry.corpus


def _sex(entry: Entry) -> float | None:
    return {"f": 1.0, "m": -1.0, None: None}[entry.recording.sex]


def _indicators(groups: Groups, kind: Callable[[Entry], Hashable]) -> Tensor:
    numbers: dict[Hashable, int] = {}
    kinds = [numbers.setdefault(kind(entry), len(numbers)) for entry in groups.entries]
    return functional.one_hot(torch.tensor(kinds)).double()


def _centred(groups: Groups, column: Tensor, kind: Callable[[Entry], Hashable]) -> Tensor:
    """Subtract the mean of each kind. A missing value becomes 0, and so does a constant, exactly."""
    members = _indicators(groups, kind)
    known = members * (groups.weights * column.isfinite())[:, None]
    means = column.nan_to_num() @ known / known.sum(dim=0).clamp(min=1e-300)
    return (column - members @ means).nan_to_num().round(decimals=9)
