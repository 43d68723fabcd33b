"""What an evaluation found. `Results` is the format of results.json."""

from typing import Literal

from privsdk_export.evaluation.bootstrap import Estimate, Record

FIGURES = {
    "dpe": "DPE: the share of the patients detected without protection who no longer are, net",
    "svm_error": "1 - accuracy of the SVM",
    "svm_f1_error": "1 - F1 of the SVM",
    "svm_balanced_accuracy": "Balanced accuracy of the SVM",
    "own_auc": "AUC of the frozen classifier that the gate trains against",
    "svm_auc": "AUC of the SVM",
    "nonlinear_auc": "AUC of the strongest nonlinear attacker who ignores the mask",
    "mask_auc": "AUC of the strongest attacker who sees the mask",
    "auc": "AUC of the strongest attacker of all",
    "drift": "Letters that differ from the unprotected transcript, for the attacked speakers",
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
    """Of the gate's training, in a row that was measured before the end."""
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
        title = f"{self.name}, P = {self.p}" if self.p else self.name
        return f"{title}, after {self.steps} steps" if self.steps else title


class Scale(Record):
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
    scale: list[Scale]
    patients: int
    controls: int
    rows: list[Row]
