"""From transcripts and attackers' scores to figures, each with a bootstrap over speakers."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from privsdk_export.dacs.dataset import Utterance
from privsdk_export.dacs.evaluation import Evaluation, Outcome
from privsdk_export.dacs.results import FIGURES, Row, WordErrors
from privsdk_export.data.corpora import speakers_of
from privsdk_export.data.transcripts import normalise
from privsdk_export.evaluation import bootstrap
from privsdk_export.evaluation.attackers.kernels import MASK, SVM
from privsdk_export.evaluation.transcription import count_edits


def make_row(name: str, p: int | None, outcome: Outcome, unprotected: Outcome, evaluation: Evaluation) -> Row:
    """An outcome without transcripts is a control's."""
    scored = evaluation.scored
    speakers, first, index = np.unique(speakers_of(scored), return_index=True, return_inverse=True)
    positive = np.array([each.positive for each in scored])[first]
    weights = bootstrap.speaker_weights(speakers)

    def by_speaker(values: Sequence[float] | np.ndarray) -> np.ndarray:
        return np.bincount(index, values) / np.bincount(index)

    def aucs(of: Outcome) -> dict[str, np.ndarray]:
        return {
            who: bootstrap.area_under_curve(positive, by_speaker(s), weights) for who, s in of.scores.items()
        }

    def svm(of: Outcome, auc: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Return the stronger SVM's AUC and majority votes. The mean score breaks a tie."""
        who = max((who for who in auc if who.startswith(SVM)), key=lambda who: auc[who][0])
        votes = by_speaker(np.sign(of.scores[who]))
        return auc[who], np.where(votes == 0, by_speaker(of.scores[who]), votes) > 0

    auc = aucs(outcome)
    svm_auc, flagged = svm(outcome, auc)
    _, flagged_unprotected = svm(unprotected, aucs(unprotected))
    found = svm_figures(positive, flagged, flagged_unprotected, weights) | {"svm_auc": svm_auc}
    families = {
        "nonlinear_auc": [who for who in auc if not who.startswith("linear") and MASK not in who],
        "mask_auc": [who for who in auc if f"on {MASK}" in who],
        "auc": list(auc),
    }
    found |= {key: auc[max(names, key=lambda who: auc[who][0])] for key, names in families.items() if names}
    if len(sites := Counter(scored[row].recording.site for row in first)) > 1:
        in_site = np.array([scored[row].recording.site == sites.most_common(1)[0][0] for row in first])
        best = by_speaker(outcome.scores[max(auc, key=lambda who: auc[who][0])])
        found["site_auc"] = bootstrap.area_under_curve(positive, best, weights * in_site)
    if outcome.own_scores:
        found["own_auc"] = bootstrap.area_under_curve(positive, by_speaker(outcome.own_scores), weights)
    word_errors = {}
    if outcome.transcripts:
        found["drift"] = _drift(scored, outcome, unprotected)
        for corpus in dict.fromkeys(each.corpus for each in evaluation.transcribed):
            inside = [each for each in evaluation.transcribed if each.corpus == corpus]
            word_errors[corpus] = _word_errors(inside, outcome, unprotected)
    return Row(
        name=name,
        p=p,
        is_control=not outcome.transcripts,
        nodes_on=outcome.nodes_on,
        word_errors=word_errors,
        figures={
            key: bootstrap.estimate(values, len(speakers), share=FIGURES[key].share)
            for key, values in found.items()
            if np.isfinite(values[0])
        },
        attackers={who: values[0] for who, values in auc.items()},
    )


def svm_figures(
    positive: np.ndarray, flagged: np.ndarray, flagged_unprotected: np.ndarray, weights: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the paper's figures, from one vote for each speaker."""
    detected = positive & flagged
    return {
        "dpe": 1 - bootstrap.ratio(detected, positive & flagged_unprotected, weights),
        "svm_error": bootstrap.mean(flagged != positive, weights),
        "svm_f1_error": 1 - bootstrap.ratio(2 * detected, positive.astype(int) + flagged, weights),
        "svm_balanced_accuracy": bootstrap.balanced_accuracy(positive, flagged, weights),
    }


def _word_errors(utterances: Sequence[Utterance], outcome: Outcome, unprotected: Outcome) -> WordErrors:
    references = [normalise(each.text or "") for each in utterances]
    speakers = speakers_of(utterances)
    (wrong, words), (wrong_unprotected, _) = (
        count_edits(references, [of.transcripts[each.key] for each in utterances])
        for of in (outcome, unprotected)
    )
    groups = np.array([each.group or "" for each in utterances])

    def rate(errors: np.ndarray, among: np.ndarray | slice = slice(None)) -> bootstrap.Estimate:
        weights = bootstrap.speaker_weights(speakers[among])
        return bootstrap.estimate(
            bootstrap.ratio(errors[among], words[among], weights), len(set(speakers[among]))
        )

    return WordErrors(
        rate=rate(wrong),
        increase=rate(wrong - wrong_unprotected),
        by_group={group: rate(wrong, groups == group) for group in sorted(set(groups.tolist()) - {""})},
    )


def _drift(utterances: Sequence[Utterance], outcome: Outcome, unprotected: Outcome) -> np.ndarray:
    """A protection could hide the condition by garbling only the speech that has no transcript to check."""
    before, after = ([of.transcripts[each.key] for each in utterances] for of in (unprotected, outcome))
    changed, letters = count_edits(before, after, letters=True)
    weights = bootstrap.speaker_weights(speakers_of(utterances))
    return bootstrap.ratio(changed, letters, weights)
