"""A recipe's `[comparison]` table. The defaults are the paper's experiments."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from privsdk_export.settings.fields import CRITERION_TITLES, Count, CriterionName, Rate, Section, Weight

Baseline = Literal["compare", "formants", "audio_words"]

_Pruned = Annotated[float, Field(gt=0, lt=1)]
_RISING = AfterValidator(lambda values: sorted(set(values)))
_ONCE_EACH = AfterValidator(lambda values: list(dict.fromkeys(values)))


class Arm(Section):
    """One way of pruning, followed from share to share."""

    criterion: CriterionName
    speaker_weight: Weight = 1
    words_weight: Weight = 1
    adapt: bool = True
    up_to: _Pruned | None = None
    """The highest share, if it stops before the others."""

    @model_validator(mode="after")
    def _has_a_target(self) -> Self:
        if self.speaker_weight == self.words_weight == 0:
            raise ValueError("speaker_weight and words_weight are both 0")
        return self

    @property
    def title(self) -> str:
        weights = self.speaker_weight, self.words_weight
        targets: dict[tuple[float, float], str] = {
            (1, 1): "",
            (1, 0): ", speaker only",
            (0, 1): ", words only",
        }
        target = targets.get(weights, f", speaker {weights[0]:g} to words {weights[1]:g}")
        return f"{CRITERION_TITLES[self.criterion]}{target}{'' if self.adapt else ', no adaptation'}"


class Comparison(Section):
    pruning: Annotated[list[Arm], _ONCE_EACH] = [
        *(Arm(criterion=criterion) for criterion in CRITERION_TITLES),
        Arm(criterion="integrated_gradients", words_weight=0),
        Arm(criterion="integrated_gradients", speaker_weight=0),
        *(Arm(criterion=criterion, adapt=False) for criterion in CRITERION_TITLES),
    ]
    shares: Annotated[list[_Pruned], Field(min_length=1), _RISING] = [0.05, 0.1, 0.15, 0.2, 0.25, 0.3]
    """The shares of the nodes to prune."""
    attacked_shares: list[_Pruned] | None = None
    """Those at which the arms that adapt also meet the fresh attackers. By default, all arms do at all."""
    minimax_weights: Annotated[list[Weight], _RISING] = [0, 0.1, 1]
    """Each scales the adversaries' reversed gradient in one run of minimax."""
    baselines: Annotated[list[Baseline], _ONCE_EACH] = ["compare", "formants", "audio_words"]
    """With none, the `baselines` extra is not needed."""
    epsilons: Annotated[list[Rate], _RISING] = [0.01, 0.1, 1, 10, 50, 100, 500]
    """Of the baselines' noise. Each baseline also runs without noise."""
    seeds: Count = 1
    """Networks for each fold. Health and own figures are their mean; other attackers meet the first."""
    transcribe: bool = True
    """Whether any method meets the word attacker, which costs more than all the others."""
    try_noise_suppression: bool = False
    """Whether to pretrain also with the health corpora's `suppress_noise` reversed."""
    models: Annotated[list[str], _ONCE_EACH] = []
    """Names or folders of trained models, to put on the same plot."""
    plan: Path | None = None
    """An audit plan. By default, one is made from the corpora's tasks."""
    effort: Literal["full", "quick"] = "full"
    """`quick` gives the attackers less speech and no networks, and keeps the recogniser for a few rows."""

    @model_validator(mode="after")
    def _attacks_what_is_pruned(self) -> Self:
        if not set(self.attacked_shares or ()) <= set(self.shares):
            raise ValueError("attacked_shares holds a value that shares lacks")
        return self
