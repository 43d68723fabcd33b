"""The paper's measures of one fold's network, by the heads that it was trained with."""

from collections.abc import Sequence

import jiwer
import torch
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from privsdk_export.compare.statistics import empirical_epsilon
from privsdk_export.evaluation.verification import plain_equal_error_rate
from privsdk_export.training.batches import by_speaker
from privsdk_export.training.tokens import Pieces
from privsdk_export.training.trainer import Trainer
from privsdk_export.training.utterances import Utterance, for_task
from privsdk_export.training.validation import (
    Figures,
    Vectors,
    apply,
    scored_for_health,
    speaker_trials,
    word_figures,
)

_SENTENCES_PER_SPEAKER = 20
_TRANSCRIBED = 100


@torch.no_grad()
def measure(trainer: Trainer) -> Figures:
    """Return the figures for which the test speakers have the data."""
    net = trainer.net.eval()
    # As in the audit, the first health corpus is the one that is scored.
    labelled = for_task(trainer.test, "health")
    patients = scored_for_health([one for one in labelled if one.entry.corpus == labelled[0].entry.corpus])
    voices, validation = _voices(trainer.test), _voices(trainer.validation)
    sentences = for_task(trainer.test, "words")
    sentences = sentences[:: len(sentences) // _TRANSCRIBED + 1]
    heard = list(dict.fromkeys([*patients, *voices, *validation, *sentences]))
    vectors = dict(zip(heard, apply(net.extractor, heard, net.device), strict=True))

    figures = _health(trainer, vectors, patients) | _words(trainer, vectors, sentences)
    if trials := speaker_trials(net, vectors, voices):
        figures["d_vector_eer"] = plain_equal_error_rate(*trials)
        if known := speaker_trials(net, vectors, validation):
            epsilon = empirical_epsilon([known], [trials])
            figures |= {"empirical_epsilon": epsilon.value, "low": epsilon.low, "high": epsilon.high}
    return figures


def _voices(utterances: Sequence[Utterance]) -> list[Utterance]:
    """Leave out speakers with one recording if others have more: its halves are too easy to match."""
    speakers = by_speaker(for_task(utterances, "speaker"))
    several = [own for own in speakers if len(own) > 1]
    return [
        one for own in (several if len(several) > 1 else speakers) for one in own[:_SENTENCES_PER_SPEAKER]
    ]


def _health(trainer: Trainer, vectors: Vectors, patients: Sequence[Utterance]) -> Figures:
    ill = [utterance.entry.positive for utterance in patients]
    logits = [float(trainer.net.health(vectors[utterance])[:, 0].mean()) for utterance in patients]
    if len(set(ill)) < 2:
        return {}
    accuracy = balanced_accuracy_score(ill, [logit > trainer.net.boundary for logit in logits])
    return {"balanced_accuracy": float(accuracy), "auc": float(roc_auc_score(ill, logits))}


def _words(trainer: Trainer, vectors: Vectors, sentences: Sequence[Utterance]) -> Figures:
    if not (sentences and trainer.net.words and trainer.tokeniser):
        return {}
    figures = word_figures(trainer.net, vectors, sentences, trainer.tokeniser)
    figures["word_loss_against_shuffled"] = figures["word_loss"] / max(figures["word_loss_shuffled"], 1e-12)
    if isinstance(trainer.tokeniser, Pieces):
        paths = [trainer.net.words(vectors[one]).argmax(dim=1).unique_consecutive() for one in sentences]
        guesses = [trainer.tokeniser.decode(path[path > 0]) for path in paths]
        truth = [str(utterance.entry.recording.text).lower() for utterance in sentences]
        figures["word_error_rate"] = jiwer.wer(truth, guesses)
    return figures
