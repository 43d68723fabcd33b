"""An audit's numbers in plain words."""

from privsdk_export.evaluation.figures import FIGURES, QUESTIONS, Question
from privsdk_export.evaluation.result import Audit, Measurement, Verdict
from privsdk_export.evaluation.verdicts import overall

_HEADLINES = {
    "severity",
    "severity_untuned",
    "speaker_eer_1",
    "speaker_eer_10",
    "speaker_eer_10_with_length",
    "record_eer_unordered",
    "change_eer",
    "patient_eer",
    "rated_eer",
    "digits",
    "word_error_rate",
    "sex",
    "stoi",
    "health_auc",
    "health_auc_untuned",
}
_NOT_PASSED = ("miss", "inconclusive", "not measured")
_EER = "An attacker who holds ten sentences of a person is wrong {value} of the time when judging {amount}"
_MEANINGS = {
    "severity": "The score follows the clinicians' ratings with a rank correlation of {value}.",
    "severity_age": "Age alone gives {value}.",
    "flagged_readers": "{value} of ordinary readers' recordings are flagged.",
    "speaker_eer_1": _EER + " (one sentence).",
    "speaker_eer_10": "With ten sentences to judge ({amount}), the attacker is wrong {value} of the time.",
    "speaker_eer_10_with_length": "Using their lengths and pauses too, it is {value}.",
    "record_eer_ordered": "An ordered record ({amount}) misleads the attacker {value} of the time.",
    "record_eer_unordered": "For an unordered one, the default, it is {value}.",
    "record_eer_pooled": "For a pooled one it is {value}.",
    "change_eer": "Linking five change records to another study's goes wrong {value} of the time.",
    "change_eer_same_days": "If both hear the person on the same days, it is {value}.",
    "patient_eer": "Matching two halves of a recording, {amount} each, goes wrong {value} of the time.",
    "rated_eer": "Among the rated speakers, with {amount} each, it goes wrong {value} of the time.",
    "digits": "An attacker reads {value} of spoken digits correctly.",
    "word_error_rate": "The best recogniser gets {value} of the words wrong.",
    "sex": "An attacker guesses the speaker's sex correctly {value} of the time from {amount}.",
    "stoi": "Speech rebuilt from the vectors has an intelligibility of {value}.",
    "health_auc": "The vectors tell patients from healthy speakers with an AUC of {value}.",
    "flagged": "{value} of ordinary speakers would be flagged.",
    "icc": "Two scores of one speaker, from {amount} each, agree with an ICC of {value}.",
    "noise_windows": "{value} of the windows of everyday noise are turned into vectors.",
}


def headline_figures(audit: Audit) -> list[str]:
    return [name for name in FIGURES if name in _HEADLINES or name in audit.thresholds]


def amount(seconds: float) -> str:
    return f"{seconds:.{0 if seconds >= 10 else 1}f} s" if seconds < 120 else f"{seconds / 60:.0f} min"


def describe(measurement: Measurement) -> str:
    """Name a figure, with the amount of speech for which it holds."""
    speech = f" ({amount(measurement.speech_seconds)} of speech)" if measurement.speech_seconds else ""
    return FIGURES[measurement.name].description + speech


def threshold(audit: Audit, name: str) -> str:
    if name not in audit.thresholds:
        return ""
    figure = FIGURES[name]
    return f"{'≥' if figure.better == 'higher' else '≤'} {figure.format(audit.thresholds[name])}"


def meaning(audit: Audit, question: Question) -> str:
    """Say what the main figures of one question mean."""
    measurements = [audit.feature_sets[0].measurements[name] for name in question.figures]
    found = [(each, each.estimate.value) for each in measurements if each.estimate]
    if not found:
        return measurements[0].note
    sentences = [
        _MEANINGS[each.name].format(
            value=FIGURES[each.name].format(value), amount=f"{amount(each.speech_seconds or 0)} of speech"
        )
        for each, value in found
        if each.name in _MEANINGS
    ]
    if losses := [(value, FIGURES[each.name]) for each, value in found if each.name.startswith("auc_loss")]:
        value, figure = max(losses, key=lambda loss: loss[0])
        sentences.append(
            f"The worst case is {figure.format(value)}: {figure.description.replace('Loss', 'loss')}."
        )
    return " ".join(sentences) or f"{describe(found[0][0])}: {FIGURES[found[0][0].name].format(found[0][1])}."


def verdict_on(audit: Audit, question: Question) -> Verdict:
    found = [audit.feature_sets[0].measurements[name] for name in question.figures]
    judged = [each.verdict for each in found if each.name in audit.thresholds]
    return overall(judged) if any(each.estimate for each in found) else "not measured"


def unjudged(audit: Audit) -> list[str]:
    """Return the titles of the questions that have no threshold, or were not measured."""
    silent = ("no threshold", "not measured")
    return [question.title for question in QUESTIONS.values() if verdict_on(audit, question) in silent]


def headline(audit: Audit) -> str:
    """A pass on some of the questions is no pass of the audit."""
    return "partly judged" if audit.verdict == "pass" and unjudged(audit) else audit.verdict


def shortfalls(audit: Audit) -> list[Measurement]:
    """Return the figures that did not pass their thresholds, the misses first."""
    found = [audit.feature_sets[0].measurements[name] for name in FIGURES if name in audit.thresholds]
    return [each for verdict in _NOT_PASSED for each in found if each.verdict == verdict]


def conclusion(audit: Audit) -> str:
    name, short = audit.feature_sets[0].name, shortfalls(audit)
    if not audit.thresholds:
        return f"No thresholds were given, so {name} neither passes nor misses."
    total, judged = len(audit.thresholds), len(QUESTIONS) - len(unjudged(audit))
    missed = ", ".join(each.name for each in short if each.verdict == "miss") or "none"
    return (
        f"Thresholds passed by {name}: {total - len(short)} of {total}. Missed: {missed}. "
        f"Questions judged: {judged} of {len(QUESTIONS)}."
    )


def caveats(audit: Audit) -> list[str]:
    """Say why these figures are not a final report, if they are not."""
    notes = []
    if audit.effort == "quick":
        notes.append("This is a quick audit. Its attackers are weaker, so it can overstate privacy.")
    if audit.part == "validation":
        notes.append(
            "These are validation speakers, for choosing a model. Clinical figures use the plan's tuning "
            "folds, or else unmatched rows, where age may confound the label."
        )
    return notes
