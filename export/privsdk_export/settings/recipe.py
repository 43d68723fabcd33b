"""The recipe: every setting of a training run. Defaults are the paper's, where it gives one."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from privsdk._core import PrivsdkError
from privsdk_export.settings import fields
from privsdk_export.settings.architecture import Architecture
from privsdk_export.settings.backbone_card import find_backbone, read_backbone_card
from privsdk_export.settings.comparison import Comparison
from privsdk_export.settings.fields import Count, CriterionName, Rate, Section, Share, Weight, Width
from privsdk_export.settings.files import read_settings
from privsdk_export.settings.sealing import Sealing

Task = Literal["health", "speaker", "words", "noise"]


class Corpus(fields.Corpus):
    name: str
    tasks: list[Task] = Field(min_length=1)
    weight: Rate = 1
    """How often this corpus is drawn against the others, for the health task and for the speaker penalty."""
    altered_copies: int = Field(default=0, ge=0, le=64)
    """Copies of each training recording through other rooms, microphones, noises and codecs."""
    suppress_noise: bool = False
    balance_age: bool = False
    """Weigh its speakers so that age does not predict the label, in place of `matched_weight`."""

    later_keys = ("suppress_noise", "balance_age")


class Health(Section):
    condition: str
    positive: str = "pathological"
    negative: str = "healthy"
    matched_weight: Rate = 1
    """How much more often a row with `matched` set is drawn than another."""
    min_windows: Count = 5
    sensitivity: float = Field(default=0.7, gt=0, lt=1)
    linear_penalty: Rate | None = None
    """If set, an unsealed model's head is a ridge regression on a recording's mean vector."""

    later_keys = ("linear_penalty",)


class Head(Section):
    widths: list[Width] = Field(min_length=1)
    dropout: list[Share]
    learning_rate: Rate

    @model_validator(mode="after")
    def _one_dropout_for_each_width(self) -> Self:
        if len(self.dropout) != len(self.widths):
            raise ValueError("give one dropout for each width")
        return self


class Heads(Section):
    health: Head = Head(widths=[56, 16], dropout=[0.24, 0.20], learning_rate=3.43e-5)
    speaker: Head = Head(widths=[64, 60], dropout=[0.46, 0.28], learning_rate=3.01e-5)
    words: Head = Head(widths=[64, 32], dropout=[0.35, 0.24], learning_rate=4.2e-5)
    vocabulary: int = Field(default=40, ge=4)
    tokens_per_window: Count = 5


class Pretraining(Section):
    learning_rate: Rate = 2.2e-3
    max_epochs: Count = 100
    patience: Count = 10
    steps_per_epoch: Count = 100
    batch_windows: int = Field(default=128, ge=16)
    gradnorm_rate: Weight = 0.02


class Pruning(Section):
    share: Share = 0.3
    nodes_per_round: Count = 1
    adaptation_steps: int = Field(default=100, ge=0)
    learning_rate: Rate = 2.2e-3
    speaker_weight: Weight = 1
    words_weight: Weight = 1
    integration_steps: int = Field(default=8, ge=2)
    min_layer_share: Share = 0.5
    """Each layer keeps at least this share of its nodes."""
    adversaries_train_extractor: bool = False
    criterion: CriterionName = "integrated_gradients"
    shap_samples: Count = 8
    """Pairs of a random coalition of nodes and its complement."""

    later_keys = ("criterion", "shap_samples")

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        if self.share > 1 - self.min_layer_share + 1e-9:
            raise ValueError("share and min_layer_share add up to more than 1")
        if self.speaker_weight == self.words_weight == 0:
            raise ValueError("speaker_weight and words_weight are both 0")
        return self


class Recipe(Section):
    id: str = Field(pattern=r"^[A-Za-z0-9][\w.-]*$")
    licence: str = "Not stated"
    seed: int = Field(default=0, ge=0)
    split: Path | None = None
    fold_seeds: list[Annotated[int, Field(ge=0)]] = []
    """For each seed, also train one model without each fold of the health corpora."""
    corpora: list[Corpus]
    health: Health
    backbone: Path | None = None
    """The folder of the extractor to start from. In a file, also the id of a bundled one."""
    extractor: Architecture = Architecture()
    heads: Heads = Heads()
    pretraining: Pretraining = Pretraining()
    pruning: Pruning = Pruning()
    sealing: Sealing | None = None
    comparison: Comparison = Comparison()

    later_keys = ("backbone",)

    @model_validator(mode="after")
    def _every_task_has_a_corpus(self) -> Self:
        for task in ("health", "speaker", "words"):
            if not any(task in corpus.tasks for corpus in self.corpora):
                raise ValueError(f"no corpus has the task {task}")
        if len({corpus.name for corpus in self.corpora}) < len(self.corpora):
            raise ValueError("two corpora share a name")
        if any("noise" in corpus.tasks and len(corpus.tasks) > 1 for corpus in self.corpora):
            raise ValueError("a corpus of noise can have no other task")
        return self

    @model_validator(mode="after")
    def _seals_measures(self) -> Self:
        if self.sealing and self.extractor.front_end == "waveform":
            raise ValueError("sealing reads a front end's measures, and the waveform front end has none")
        return self


def read_recipe(path: Path, data: Path | None = None) -> Recipe:
    """Read a recipe. Manifests are found from `data`, or like the split, from the recipe's folder."""
    recipe = read_settings(path, Recipe, "training")
    corpora = fields.found_from(data or path.parent, recipe.corpora)
    split, plan = (name and path.parent / name for name in (recipe.split, recipe.comparison.plan))
    comparison = recipe.comparison.model_copy(update={"plan": plan})
    found: dict[str, object] = {"corpora": corpora, "split": split, "comparison": comparison}
    if recipe.backbone:
        folder = find_backbone(recipe.backbone, path.parent)
        found |= {"backbone": folder, "extractor": read_backbone_card(folder).extractor}
        if "extractor" in recipe.model_fields_set and recipe.extractor != found["extractor"]:
            raise PrivsdkError(f"{path}: a backbone has its own layers; remove [extractor] or backbone")
    return recipe.model_copy(update=found)
