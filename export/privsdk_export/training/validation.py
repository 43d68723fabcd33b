"""How well each head does on speakers that it was not trained on."""

from collections.abc import Callable, Mapping, Sequence

import jiwer
import numpy as np
import torch
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch.nn import functional

from privsdk_export.evaluation.bootstrap import rank_correlation
from privsdk_export.evaluation.verification import plain_equal_error_rate
from privsdk_export.training.batches import by_speaker
from privsdk_export.training.catalogue import Entry
from privsdk_export.training.multitask import Multitask
from privsdk_export.training.tokens import Tokeniser
from privsdk_export.training.utterances import Utterance, for_task

_REFERENCES = 10
_BLOCK_WINDOWS = 256

Figures = dict[str, float]
Vectors = dict[Utterance, Tensor]


@torch.no_grad()
def apply(
    network: Callable[[Tensor], Tensor], utterances: Sequence[Utterance], device: torch.device
) -> list[Tensor]:
    """Return the network's `[windows, …]` outputs for each utterance as it was recorded."""
    blocks = torch.cat([utterance.features for utterance in utterances]).split(_BLOCK_WINDOWS)
    outputs = torch.cat([network(block.to(device)) for block in blocks])
    return list(outputs.split([len(utterance.features) for utterance in utterances]))


def scored_for_health(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Return the matched rows if they have both labels, as age or sex may give the label away in the rest."""
    labelled = [
        one for one in for_task(utterances, "health") if one.entry.settings.scores(one.entry.recording.task)
    ]
    matched = [utterance for utterance in labelled if utterance.entry.recording.matched]
    return matched if len({utterance.entry.positive for utterance in matched}) == 2 else labelled


@torch.no_grad()
def evaluate(net: Multitask, utterances: Sequence[Utterance], tokeniser: Tokeniser | None) -> Figures:
    """Return the figures of every head for which `utterances` has enough data."""
    net.eval()
    if not utterances:
        return {}
    vectors = dict(zip(utterances, apply(net.extractor, utterances, net.device), strict=True))
    return (
        _health(net, vectors, scored_for_health(utterances))
        | _speaker(net, vectors, for_task(utterances, "speaker"))
        | word_figures(net, vectors, for_task(utterances, "words"), tokeniser)
    )


def error_against_chance(figures: Figures) -> float:
    """Return the sum of the heads' errors, where each counts 1 at chance."""
    words = figures.get("word_loss", 0) / figures.get("word_loss_shuffled", 1)
    health = (
        1 - figures["rank_correlation"] if "rank_correlation" in figures else 2 * (1 - figures["health_auc"])
    )
    return health + 2 * figures["speaker_eer"] + words


def health_figures(outputs: Mapping[Entry, float]) -> Figures:
    """Score a head's mean first output for each recording."""
    labels, values = [entry.positive for entry in outputs], list(outputs.values())
    if len(set(labels)) < 2:
        return {}
    figures = {"health_auc": float(roc_auc_score(labels, values))}
    if next(iter(outputs)).targets:
        targets = np.array([entry.target for entry in outputs])
        figures["rank_correlation"] = float(
            rank_correlation(targets, np.array(values), np.ones((1, len(values))))[0]
        )
    return figures


def _health(net: Multitask, vectors: Vectors, utterances: Sequence[Utterance]) -> Figures:
    return health_figures({one.entry: float(net.health(vectors[one])[:, 0].mean()) for one in utterances})


def speaker_trials(
    net: Multitask, vectors: Vectors, utterances: Sequence[Utterance]
) -> tuple[np.ndarray, np.ndarray] | None:
    """Return each d-vector's cosine to each speaker's ten references, and whether that is its speaker."""
    references, trials, owners = [], [], []
    for owner, own in enumerate(by_speaker(utterances)):
        embedded = [net.speaker(vectors[utterance]) for utterance in own]
        if len(embedded) == 1:
            embedded = list(embedded[0].chunk(2))
        d_vectors = functional.normalize(torch.stack([windows.mean(dim=0) for windows in embedded]))
        enrolled = min(_REFERENCES, max(1, len(d_vectors) // 2))
        references.append(d_vectors[:enrolled].mean(dim=0))
        trials.append(d_vectors[enrolled:])
        owners += [owner] * len(trials[-1])
    if len(references) < 2 or not owners:
        return None
    cosines = (torch.cat(trials) @ functional.normalize(torch.stack(references)).T).cpu().numpy()
    return cosines.ravel(), np.equal.outer(owners, np.arange(len(references))).ravel()


def _speaker(net: Multitask, vectors: Vectors, utterances: Sequence[Utterance]) -> Figures:
    trials = speaker_trials(net, vectors, utterances)
    return {"speaker_eer": plain_equal_error_rate(*trials)} if trials else {}


def word_figures(
    net: Multitask, vectors: Vectors, utterances: Sequence[Utterance], tokeniser: Tokeniser | None
) -> Figures:
    """Score the transcripts against their own windows, and as a control against shuffled ones."""
    if not (utterances and tokeniser and net.words):
        return {}
    tokens = [tokeniser.encode(utterance.entry.recording.text or "") for utterance in utterances]
    counts = [len(utterance.features) for utterance in utterances]
    in_order = torch.cat([vectors[utterance] for utterance in utterances])
    shuffled = in_order[torch.randperm(len(in_order), generator=torch.Generator().manual_seed(0))]
    figures = {}
    for suffix, heard in (("", in_order), ("_shuffled", shuffled)):
        paths = (
            net.words(heard).argmax(dim=1).split([count * net.words.tokens_per_window for count in counts])
        )
        guesses = [_spell(path.unique_consecutive()) for path in paths]
        figures[f"word_loss{suffix}"] = float(net.words.loss(heard, counts, tokens))
        figures[f"token_error_rate{suffix}"] = jiwer.wer([_spell(truth) for truth in tokens], guesses)
    return figures


def _spell(tokens: Tensor) -> str:
    return " ".join(str(token) for token in tokens.tolist() if token)
