"""What an evaluation found. `Results` is the format of results.json."""

from typing import Literal

from privsdk_export.evaluation.bootstrap import Estimate, Record
from privsdk_export.evaluation.figures import Figure

FIGURES = {
    "drift": Figure(
        "Letters that differ from the unprotected transcript, for the attacked speakers", "lower", share=False
    ),
    "dpe": Figure(
        "The share of the patients detected without protection who no longer are, net", "higher", share=False
    ),
    "svm_error": Figure("1 - accuracy of the SVM", "higher"),
    "svm_f1_error": Figure("1 - F1 of the SVM", "higher"),
    "svm_balanced_accuracy": Figure("Balanced accuracy of the SVM", "lower"),
    "own_auc": Figure("AUC of the frozen classifier that the gate trains against", "lower", percent=False),
    "svm_auc": Figure("AUC of the SVM", "lower", percent=False),
    "nonlinear_auc": Figure(
        "AUC of the strongest nonlinear attacker who ignores the mask", "lower", percent=False
    ),
    "mask_auc": Figure("AUC of the strongest attacker on the mask alone", "lower", percent=False),
    "site_auc": Figure("The strongest attacker's AUC within the largest site", "lower", percent=False),
    "auc": Figure("AUC of the strongest attacker of all", "lower", percent=False),
}


class WordErrors(Record):
    rate: Estimate
    increase: Estimate
    """Over the unprotected rate, on the same draws of speakers."""
    by_group: dict[str, Estimate]


class Row(Record):
    name: str
    p: int | None = None
    steps: int | None = None
    """Only in older files: of the gate's training, in a row that was measured before the end."""
    losses: dict[str, float] = {}
    """The gate's in training, as means over the last tenth of its steps."""
    is_control: bool = False
    nodes_on: float | None = None
    word_errors: dict[str, WordErrors] = {}
    """By corpus."""
    figures: dict[str, Estimate]
    """Of `FIGURES`, those that are defined."""
    attackers: dict[str, float]
    """Each one's AUC."""

    @property
    def title(self) -> str:
        if self.is_control:
            return f"{self.name} (control)"
        return f"{self.name}, P = {self.p}" if self.p else self.name


class CorpusPart(Record):
    corpus: str
    credit: str
    part: str
    speakers: int
    recordings: int


class Results(Record):
    format_version: Literal[1] = 1
    id: str
    part: str
    condition: str
    encoder: str
    caveats: list[str]
    scale: list[CorpusPart]
    patients: int
    controls: int
    rows: list[Row]
