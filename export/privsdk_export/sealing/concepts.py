"""What sealing erases, as columns with one row for each window."""

from collections.abc import Sequence

import torch
from torch import Tensor

from privsdk_export.sealing.groups import Groups
from privsdk_export.training.multitask import Multitask

# Each erased direction is lost to the health task too, so only the word head's strongest go.
_WORD_DIRECTIONS = 3


def sex_columns(batches: Sequence[Groups]) -> Tensor:
    """Return one centred column for each corpus, as sex shows differently in a vowel and in a sentence."""
    entries = [owner.entry for groups in batches for owner in groups.owners]
    names = sorted({entry.corpus.name for entry in entries})
    signs = {"f": 1.0, "m": -1.0, None: 0.0}
    rows = [[signs[entry.recording.sex] * (entry.corpus.name == name) for name in names] for entry in entries]
    sizes = torch.cat([groups.sizes for groups in batches])
    columns = torch.tensor(rows, device=sizes.device).repeat_interleave(sizes, dim=0)
    known = columns.abs()
    return known * (columns - columns.sum(dim=0) / known.sum(dim=0).clamp(min=1))


@torch.no_grad()
def word_columns(net: Multitask, features: Tensor) -> Tensor:
    """Return the main ways in which the word head's expected token counts differ between windows."""
    counts = (
        net.words(net.extractor(features)).exp().reshape(len(features), -1, net.words.vocabulary).sum(dim=1)
    )
    centred = counts - counts.mean(dim=0)
    return centred @ torch.linalg.eigh(centred.T @ centred).eigenvectors[:, -_WORD_DIRECTIONS:]
