"""An audit's numbers in plain words."""

from collections import Counter

from privsdk_export.evaluation.bootstrap import Estimate
from privsdk_export.evaluation.figures import FIGURES
from privsdk_export.evaluation.result import Audit, Measurement

_HEADLINES = {
    "speaker_eer_1",
    "speaker_eer_10",
    "speaker_eer_10_with_length",
    "record_eer_unordered",
    "patient_eer",
    "digits",
    "word_error_rate",
    "sex",
    "stoi",
    "health_auc",
    "health_auc_untuned",
}
_EER = "An attacker who holds ten sentences of a person is wrong {value} of the time when judging {amount}"
_MEANINGS = {
    "speaker_eer_1": _EER + " (one sentence).",
    "speaker_eer_10": "With ten sentences to judge ({amount}), the attacker is wrong {value} of the time.",
    "speaker_eer_10_with_length": "Using their lengths and pauses too, it is {value}.",
    "record_eer_ordered": "An ordered record ({amount}) misleads the attacker {value} of the time.",
    "record_eer_unordered": "For an unordered one, the default, it is {value}.",
    "record_eer_pooled": "For a pooled one it is {value}.",
    "patient_eer": "Matching two halves of a recording, {amount} each, goes wrong {value} of the time.",
    "digits": "An attacker reads {value} of spoken digits correctly.",
    "word_error_rate": "A recogniser trained on the vectors gets {value} of the words wrong.",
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


def interval(name: str, estimate: Estimate) -> str:
    return " to ".join(map(FIGURES[name].format, estimate.interval)) if estimate.interval else "no interval"


def threshold(audit: Audit, name: str) -> str:
    if name not in audit.thresholds:
        return ""
    figure = FIGURES[name]
    return f"{'≥' if figure.better == 'higher' else '≤'} {figure.format(audit.thresholds[name])}"


def meaning(measurements: list[Measurement]) -> str:
    """Say what the main figures of one question mean."""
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


def conclusion(audit: Audit) -> str:
    subject = audit.feature_sets[0]
    if not audit.thresholds:
        return f"No thresholds were given, so {subject.name} neither passes nor misses."
    counts = Counter(subject.measurements[name].verdict for name in audit.thresholds)
    words = {
        "pass": "passed",
        "miss": "missed",
        "inconclusive": "inconclusive",
        "not measured": "not measured",
    }
    parts = [f"{count} {words[verdict]}" for verdict, count in counts.most_common()]
    return f"Thresholds for {subject.name}: {', '.join(parts)}."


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
