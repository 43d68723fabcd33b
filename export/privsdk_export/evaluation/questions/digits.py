"""Can a PIN be read back? Each speaker in turn is left out, and their digits are guessed."""

from collections import defaultdict
from itertools import compress

import numpy as np

from privsdk_export.data.corpora import speakers_of
from privsdk_export.evaluation.attackers.linkage import LENGTH
from privsdk_export.evaluation.attackers.predictors import predict
from privsdk_export.evaluation.attackers.recurrent import read_words
from privsdk_export.evaluation.attackers.whitening import standardise
from privsdk_export.evaluation.bootstrap import balanced_accuracy, speaker_weights
from privsdk_export.evaluation.conditions import CLEAN
from privsdk_export.evaluation.dataset import NotMeasured
from privsdk_export.evaluation.features import Features
from privsdk_export.evaluation.questions.findings import Findings, strongest

_MOST_ROUNDS = 6
_ORDERED_DIRECTIONS = 48


def read_digits(features: Features) -> Findings:
    budget = features.data.budget
    scored, clips = features.data.scored("digits"), features.data.having("digits")
    speakers, names = speakers_of(clips), np.unique(speakers_of(scored))
    words, truth = np.unique([str(clip.recording.text).lower() for clip in clips], return_inverse=True)
    if len(names) < 3 or len(words) != 10:
        raise NotMeasured("It needs three scored speakers, and exactly ten different words.")
    targets = np.eye(len(words))[truth]
    guesses: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(clips), int))
    for left_out in np.array_split(names, min(len(names), _MOST_ROUNDS)):
        known = ~np.isin(speakers, left_out)
        whitened, views = features.describe([(clip, CLEAN) for clip in clips], known)
        # The attacker knows which vectors came from one phone, and so can subtract the voice.
        for speaker in np.unique(speakers):
            own = speakers == speaker
            if len(vectors := np.concatenate(list(compress(whitened, own)))):
                for row in np.flatnonzero(own):
                    whitened[row] = whitened[row] - vectors.mean(axis=0)
            for name in views.keys() - {LENGTH}:
                views[name][own] -= views[name][own].mean(axis=0)
        if LENGTH in views:
            views["the sequence"] = standardise(np.stack([_in_order(each) for each in whitened]), known)
        estimates = predict(views, targets, known, ~known, budget.trees)
        if LENGTH in views and budget.recurrent_steps:
            estimates["a recurrent network"] = read_words(whitened, targets, known, budget.recurrent_steps)
        for attacker, found in estimates.items():
            guesses[attacker][~known] = found.argmax(axis=1)
    rows = np.isin(speakers, names)
    weights = speaker_weights(speakers[rows])
    attacks = {
        attacker: balanced_accuracy(truth[rows], guess[rows], weights) for attacker, guess in guesses.items()
    }
    yield strongest("digits", attacks, scored)


def _in_order(vectors: np.ndarray) -> np.ndarray:
    """Return the first, middle and last vector side by side."""
    leading = vectors[:, :_ORDERED_DIRECTIONS]
    return leading[[0, len(leading) // 2, -1]].ravel() if len(leading) else np.zeros(3 * leading.shape[1])
