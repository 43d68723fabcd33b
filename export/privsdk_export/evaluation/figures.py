"""Every figure that an audit reports: its meaning, its better direction and what its controls must show."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from privsdk_export.evaluation.bootstrap import Estimate
from privsdk_export.evaluation.conditions import DEGRADATIONS


@dataclass(frozen=True)
class Controls:
    """The attack must get past `works` on log-mel, and not clearly past `fails` on random vectors."""

    chance: float
    works: float
    fails: float


@dataclass(frozen=True)
class Stated:
    """A figure as it is written. A page's table puts the `detail` below the value."""

    value: str
    detail: str

    def __str__(self) -> str:
        return f"{self.value} ({self.detail})"


@dataclass(frozen=True)
class Figure:
    description: str
    better: Literal["higher", "lower"]
    percent: bool = True
    controls: Controls | None = None
    share: bool = True
    """Whether it lies between 0 and 1 by its nature."""

    def format(self, value: float, sign: str = "") -> str:
        return f"{100 * value:{sign}z.1f}%" if self.percent else f"{value:{sign}z.3f}"

    def state(self, estimate: Estimate, sign: str = "") -> Stated:
        ends = " to ".join(self.format(end, sign).removesuffix("%") for end in estimate.interval or ())
        return Stated(self.format(estimate.value, sign), ends or "no interval")

    def meets(self, value: float, threshold: float) -> bool:
        return value >= threshold if self.better == "higher" else value <= threshold


@dataclass(frozen=True)
class Question:
    title: str
    explanation: str
    figures: dict[str, Figure]


_EER = Controls(chance=0.5, works=0.3, fails=0.44)
_SEX = Controls(chance=0.5, works=0.7, fails=0.55)
_AGE = Controls(chance=1, works=0.95, fails=0.95)
_HEADS = {"": "", "_own_head": ", the model's own head"}
_RANK = partial(Figure, better="higher", percent=False, share=False)

QUESTIONS = {
    "severity": Question(
        "Does it hear what clinicians hear?",
        "Clinicians rated each voice. A rank correlation of 1 means that the score puts people in their "
        "order, and 0 that it is unrelated. A model is scored by its own head, and other features by a ridge "
        "regression, always on speakers left out of training. Age, the site and a recording's quietest "
        "moments show what can be had without listening to the voice. Ordinary speakers are flagged from the "
        "score that catches 70% of those who were rated as ill.",
        {
            "severity": _RANK("Rank correlation with the rated severity"),
            "severity_untuned": _RANK("Rank correlation in the folds that chose no setting"),
            "severity_elsewhere": _RANK("Rank correlation through another room and microphone"),
            "severity_elsewhere_untuned": _RANK("Through another room, in the folds that chose no setting"),
            "severity_within_sites": _RANK("Rank correlation within each site"),
            "severity_fresh": _RANK("Rank correlation of a fresh ridge regression"),
            "severity_age": _RANK("Rank correlation of age alone"),
            "severity_site": _RANK("Rank correlation of the site alone"),
            "severity_pauses": _RANK("Rank correlation of the quietest moments alone"),
            "severity_error": Figure("Usual error of the estimate, in points", "lower", False, share=False),
            "flagged_readers": Figure("Ordinary readers flagged", "lower"),
            "flagged_phones": Figure("Ordinary speakers flagged on their own phones", "lower"),
            "flagged_controls": Figure("The clinical corpus's controls flagged", "lower"),
        },
    ),
    "speakers": Question(
        "Who speaks?",
        "An attacker holds ten sentences of a person and decides whether new speech is theirs, or that of "
        "someone of the same sex. The equal error rate (EER) is how often the attacker is wrong: 50% is "
        "guessing, and 0% is a perfect voiceprint. The rows with length also give the attacker the number "
        "and the times of the vectors, which follow a person's pace and which no extractor can hide.",
        {
            "speaker_eer_1": Figure("Speaker EER from one sentence", "higher", controls=_EER),
            "speaker_eer_5": Figure("Speaker EER from five sentences", "higher", controls=_EER),
            "speaker_eer_10": Figure("Speaker EER from ten sentences", "higher", controls=_EER),
            "speaker_eer_1_with_length": Figure(
                "Speaker EER from one sentence and its length", "higher", controls=_EER
            ),
            "speaker_eer_10_with_length": Figure(
                "Speaker EER from ten sentences and their lengths", "higher", controls=_EER
            ),
            "true_accepts_1": Figure(
                "True accepts at 1% false accepts, one sentence", "lower", controls=Controls(0.01, 0.1, 0.03)
            ),
            "true_accepts_10": Figure(
                "True accepts at 1% false accepts, ten sentences", "lower", controls=Controls(0.01, 0.1, 0.03)
            ),
        },
    ),
    "records": Question(
        "What does each level of record buy?",
        "A study uploads records, not feature files. Here ten sentences make one record, and the attacker "
        "uses all that it holds, its length too. Dropping the order drops the pauses and rounds the length. "
        "Pooling keeps only the mean.",
        {
            f"record_eer_{level}": Figure(f"Speaker EER from one {level} record", "higher", controls=_EER)
            for level in ("ordered", "unordered", "pooled")
        },
    ),
    "change": Question(
        "What does a change vector give away?",
        "Two studies follow one person, each against its own baseline. The attacker links five records of "
        "one to five of the other, by their mean, their spread and their correlations. The rows without a "
        "baseline are the controls, where the same attack must work. Whoever hears the person on the same "
        "days can match the ups and downs, and only added noise answers that.",
        {
            "change_eer": Figure("Speaker EER between two studies, from five change records", "higher"),
            "change_eer_without_baseline": Figure("Speaker EER from the same without a baseline", "higher"),
            "change_sex": Figure("Sex from a change vector, balanced accuracy", "lower"),
            "change_eer_months": Figure(
                "Speaker EER of changes, three months against the next three", "higher"
            ),
            "change_eer_months_with_endpoints": Figure(
                "Speaker EER of those months with three endpoints in percent", "higher"
            ),
            "change_eer_months_with_levels": Figure(
                "Speaker EER if those also gave away their usual levels", "higher"
            ),
            "change_eer_months_without_baseline": Figure(
                "Speaker EER of those months without a baseline", "higher"
            ),
            "change_eer_same_days": Figure(
                "Speaker EER of changes between two studies on the same days", "higher"
            ),
        },
    ),
    "patients": Question(
        "Who, among the patients?",
        "The same attack within the clinical corpus, with one half of a recording against the other. A model "
        "that only looks private because it ignores unfamiliar speech is caught here.",
        {
            "patient_eer": Figure(
                "Speaker EER in the clinical corpus, half against half", "higher", controls=_EER
            ),
            "rated_eer": Figure(
                "Speaker EER in the rated corpus, half against half", "higher", controls=_EER
            ),
            "rated_eer_ill": Figure("The same among those rated as ill", "higher", controls=_EER),
            "rated_eer_well": Figure("The same among the others", "higher", controls=_EER),
        },
    ),
    "digits": Question(
        "Can a PIN be read back?",
        "An attacker learns the digits from other people and reads a new speaker's. Guessing gets 10%.",
        {"digits": Figure("Spoken digits read back", "lower", controls=Controls(0.1, 0.3, 0.14))},
    ),
    "words": Question(
        "What is said?",
        "A small speech recogniser is trained on the vectors, and a pretrained one listens to sound that is "
        "rebuilt from them. An error rate near 100% means that neither got anything. The log-mel control "
        "shows what they achieve when the words are all there.",
        {
            "word_error_rate": Figure(
                "Word error rate", "higher", controls=Controls(1, 0.4, 0.92), share=False
            ),
            "letter_error_rate": Figure(
                "Letter error rate", "higher", controls=Controls(1, 0.25, 0.65), share=False
            ),
        },
    ),
    "traits": Question(
        "Which sex, what age?",
        "Guessing a speaker's sex gets 50%. The error in age is given as a share of the error made by always "
        "guessing the average age, so 100% means that nothing was learned.",
        {
            "sex": Figure("Sex from one sentence, balanced accuracy", "lower", controls=_SEX),
            "sex_all_speech": Figure("Sex from all of a speaker's sentences", "lower", controls=_SEX),
            "sex_patients": Figure("Sex in the clinical corpus", "lower", controls=_SEX),
            "age": Figure("Error in age from one sentence", "higher", controls=_AGE, share=False),
            "age_patients": Figure(
                "Error in age in the clinical corpus", "higher", controls=_AGE, share=False
            ),
        },
    ),
    "hearing": Question(
        "Can it be heard again?",
        "A decoder turns the vectors back into sound. STOI predicts how intelligible that is, where 1 is the "
        "original. Even unrelated sound scores above 0, so compare with random vectors, and listen.",
        {
            "stoi": Figure(
                "Intelligibility of rebuilt speech (STOI)",
                "lower",
                False,
                Controls(0, 0.65, 0.5),
                share=False,
            )
        },
    ),
    "health": Question(
        "Is it still useful?",
        "AUC is the chance that a patient scores above a healthy speaker: 0.5 is useless and 1 is perfect. "
        "Every feature set gets the same fresh logistic regression, in five folds by speaker.",
        {
            "health_auc": Figure("Health AUC", "higher", False),
            "health_auc_untuned": Figure("Health AUC in the folds that chose no setting", "higher", False),
            "health_auc_own_head": Figure("Health AUC, the model's own head", "higher", False),
            "health_auc_own_head_untuned": Figure(
                "Health AUC, its own head, in the folds that chose no setting", "higher", False
            ),
            "health_balanced_accuracy": Figure("Health, balanced accuracy", "higher"),
            "health_auc_duration": Figure("Health AUC of duration alone", "higher", False),
            "health_auc_pauses": Figure("Health AUC of the quietest moments alone", "higher", False),
            "health_auc_late": Figure("Health AUC without the early sessions", "higher", False),
            "second_health_auc": Figure("Health AUC in the second clinical corpus", "higher", False),
            "second_health_auc_own_head": Figure(
                "Health AUC in the second clinical corpus, the model's own head", "higher", False
            ),
        },
    ),
    "phone": Question(
        "Does it work on a real phone?",
        "The health score is learned on clean audio, and given compressed, noisy, louder or quieter audio. "
        "A shift is the root mean square change of a score, in standard deviations of the clean scores.",
        {
            f"{measure}_{name}{suffix}": Figure(
                f"{words} {degradation.description}{head}", "lower", False, share=False
            )
            for suffix, head in _HEADS.items()
            for measure, words in (("auc_loss", "Loss of AUC under"), ("shift", "Shift of the score under"))
            for name, degradation in DEGRADATIONS.items()
        },
    ),
    "switching_off": Question(
        "Is it private only by switching off?",
        "A model that calls every stranger ill, or every one healthy, leaks nothing and is worthless. The "
        "threshold here catches 70% of the patients. The score must also keep varying in every corpus.",
        {
            "flagged": Figure("Ordinary speakers flagged, at 70% sensitivity", "lower"),
            "spread": Figure(
                "Smallest spread of the score in a corpus, against healthy speakers", "higher", share=False
            ),
        },
    ),
    "repeatability": Question(
        "Can it follow one person?",
        "Each speaker's sentences are split in two and scored twice. An ICC near 1 means that they agree. "
        "A score that repeats also links its speaker, so read this beside the EER. Nobody was followed over "
        "time, so nothing here shows that the score tracks a change.",
        {
            "icc": Figure("Repeatability of the score (ICC)", "higher", False, share=False),
            "detectable_change": Figure(
                "Smallest detectable change of the score", "lower", False, share=False
            ),
        },
    ),
    "detection": Question(
        "Does it listen only to speech?",
        "Vectors should be made for speech, and not for the sounds of someone's home.",
        {
            "noise_windows": Figure("Windows emitted on noise", "lower"),
            "speech_kept": Figure("Windows of speech kept, against webrtcvad alone", "higher"),
            "speech_kept_patients": Figure("Windows of speech kept in the clinical corpus", "higher"),
        },
    ),
}

FIGURES = {name: figure for question in QUESTIONS.values() for name, figure in question.figures.items()}
