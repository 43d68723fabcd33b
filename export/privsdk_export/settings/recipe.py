"""The recipe: every setting of a training run. Defaults are the paper's, where it gives one."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from privsdk._core import PrivsdkError
from privsdk_export.settings import fields
from privsdk_export.settings.architecture import Architecture
from privsdk_export.settings.backbone_card import find_backbone, read_backbone_card
from privsdk_export.settings.comparison import Comparison
from privsdk_export.settings.fields import Count, CriterionName, Lower, Rate, Section, Share, Weight, Width
from privsdk_export.settings.files import read_settings
from privsdk_export.settings.sealing import Sealing

Task = Literal["health", "ordinary", "speaker", "words", "noise"]

_ID = r"^[A-Za-z0-9][\w.-]*$"


class Corpus(fields.Corpus):
    name: str
    tasks: list[Task] = Field(min_length=1)
    """`noise` stands alone. `ordinary`, in place of `health`, marks unrated speakers taken to be well."""
    weight: Rate = 1
    """How often this corpus is drawn against the others, for the health task and for the speaker penalty."""
    altered_copies: int = Field(default=0, ge=0, le=64)
    """Copies of each training recording through other rooms, microphones, noises and codecs."""
    suppress_noise: bool = False
    """MMSE noise suppression. The runtime has none, so only `compare` and `tune` take it."""
    balance_age: bool = False
    """Weigh its speakers so that age does not predict the label, in place of `matched_weight`."""


class Rating(Section):
    column: Lower
    """The manifest's column of ratings, on a scale from `lowest` to `highest`."""
    name: str = ""
    """In words, if not the column's own."""
    lowest: float
    highest: float
    positive_from: float
    """The rating from which a recording has the condition, for the score and its threshold."""
    power: float = Field(default=1, gt=0, le=1)
    """Ratings are learned as their share of the scale to this power. Below 1, the low end counts for more."""
    also: list[Lower] = []
    """Further columns on the same scale, which the network learns beside it."""
    ordinary: float | None = None
    """What the speakers of a corpus with the task `ordinary` are taken to be rated. By default, `lowest`."""
    ordinary_weight: Weight = 0.3
    """Of an error on those speakers, against one on a rated speaker."""

    @model_validator(mode="after")
    def _divides_its_scale(self) -> Self:
        if not self.lowest < self.positive_from <= self.highest:
            raise ValueError("positive_from must be above lowest, and at most highest")
        return self

    def share(self, rating: float) -> float:
        return (max(rating - self.lowest, 0) / (self.highest - self.lowest)) ** self.power

    def from_share(self, shares: Any) -> Any:
        """Undo `share`, for an array or a tensor."""
        return self.lowest + (self.highest - self.lowest) * shares.clip(0, 1) ** (1 / self.power)


class Health(Section):
    condition: str
    """In words, for the card. `positive` and `negative` are its two labels in the manifests."""
    positive: str = "pathological"
    negative: str = "healthy"
    matched_weight: Rate = 1
    """How much more often a row with `matched` set is drawn than another."""
    min_windows: Count = 5
    """A recording with fewer windows gives "too little speech"."""
    sensitivity: float = Field(default=0.7, gt=0, lt=1)
    """The share of held-out patients that the card's threshold flags."""
    linear_penalty: Rate | None = None
    """If set, an unsealed model's head is a ridge regression on a recording's mean vector."""
    rating: Rating | None = None
    """If set, the model learns this in place of the two labels."""

    @property
    def columns(self) -> list[str]:
        """The manifest's columns of ratings, one for each output of the health head."""
        return [self.rating.column, *self.rating.also] if self.rating else []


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
    """The three heads default to the paper's, whose learning rates need very long training."""
    speaker: Head = Head(widths=[64, 60], dropout=[0.46, 0.28], learning_rate=3.01e-5)
    words: Head = Head(widths=[64, 32], dropout=[0.35, 0.24], learning_rate=4.2e-5)
    vocabulary: Annotated[int, Field(ge=4)] | Literal["phones"] = 40
    """The word head's number of SentencePiece tokens. English `phones` need the `baselines` extra."""
    tokens_per_window: Count = 5
    """The word head's CTC steps for each window."""


class Pretraining(Section):
    learning_rate: Rate = 2.2e-3
    """The extractor's. Each head has its own."""
    max_epochs: Count = 100
    patience: Count = 10
    """Pretraining stops after this many epochs in which the summed validation error has not fallen."""
    steps_per_epoch: Count = 100
    batch_windows: int = Field(default=128, ge=16)
    """For each task. The word task takes three times as many."""
    gradnorm_rate: Weight = 0.02
    """GradNorm's step in the logarithm of a loss weight. 0 keeps the weights equal."""
    windows_per_label: Count = 1
    """A label or rating is compared with the mean output of so many windows of its recording."""
    labels_per_batch: Count | None = None
    """By default, `batch_windows`."""
    weight_decay: Weight = 0
    anneal: bool = False
    """Whether the learning rates warm up and then fall to zero, here and in each round of pruning."""


class Pruning(Section):
    share: Share = 0.3
    """The share of all nodes to remove. Channels that the architecture ties together are one node."""
    nodes_per_round: Count = 1
    adaptation_steps: int = Field(default=100, ge=0)
    """Training steps after each round of pruning."""
    last_adaptation_steps: Count | None = None
    """After the last round, if not `adaptation_steps`."""
    learning_rate: Rate = 2.2e-3
    """The extractor's, while it adapts."""
    speaker_weight: Weight = 1
    """The paper's alpha: the weight of the speaker loss in a node's score."""
    words_weight: Weight = 1
    """The paper's beta. At 0, no corpus needs the task `words`."""
    integration_steps: int = Field(default=8, ge=2)
    """Of Integrated Gradients."""
    min_layer_share: Share = 0.5
    """Each layer keeps at least this share of its nodes."""
    adversaries_train_extractor: bool = False
    """Whether the adversaries' loss updates the extractor while it adapts. The paper says both."""
    criterion: CriterionName = "integrated_gradients"
    """How nodes are scored. Scores are compared in units of their layer's mean."""
    shap_samples: Count = 8
    """Pairs of a random coalition of nodes and its complement."""

    @model_validator(mode="after")
    def _can_be_done(self) -> Self:
        if self.share > 1 - self.min_layer_share + 1e-9:
            raise ValueError("share and min_layer_share add up to more than 1")
        if self.speaker_weight == self.words_weight == 0:
            raise ValueError("speaker_weight and words_weight are both 0")
        return self


class Recipe(Section):
    id: str = Field(pattern=_ID)
    """The model's permanent name."""
    licence: str = "Not stated"
    seed: int = Field(default=0, ge=0)
    """Of the final model, and of a split that is made."""
    split: Path | None = None
    """A split file, relative to the recipe. Without one, a split is made."""
    fold_seeds: list[Annotated[int, Field(ge=0)]] = []
    """For each seed, also train one model without each fold of the health corpora."""
    corpora: list[Corpus]
    health: Health
    backbone: Path | None = None
    """The folder of the extractor to start from. In a file, also the id of a bundled one."""
    extractor: Architecture = Architecture()
    """A backbone replaces this table, so `tune` cannot then search it."""
    heads: Heads = Heads()
    pretraining: Pretraining = Pretraining()
    pruning: Pruning = Pruning()
    speech_kept: float | None = Field(default=None, gt=0, le=1)
    """The share of validation speech that a learned speech check passes. If sealed, 0.955 by default."""
    min_snr_db: float | None = None
    """Speech that stands less far above its pauses gets no score. Needs a speech check and `harmonicity`."""
    sealing: Sealing | None = None
    """Without this table, the model is not sealed."""
    keep_backbone: str | None = Field(default=None, pattern=_ID)
    """An id under which an unsealed model's extractor is written too, for other recipes to start from."""
    comparison: Comparison = Comparison()

    def has_task(self, task: str) -> bool:
        return any(task in corpus.tasks for corpus in self.corpora)

    @property
    def finds_speech(self) -> bool:
        return self.speech_kept is not None or self.sealing is not None

    @model_validator(mode="after")
    def _every_task_has_a_corpus(self) -> Self:
        for task in ("health", "speaker", *(["words"] if self.pruning.words_weight else [])):
            if not self.has_task(task):
                raise ValueError(f"no corpus has the task {task}")
        if len({corpus.name for corpus in self.corpora}) < len(self.corpora):
            raise ValueError("two corpora share a name")
        if any("noise" in corpus.tasks and len(corpus.tasks) > 1 for corpus in self.corpora):
            raise ValueError("a corpus of noise can have no other task")
        if any({"health", "ordinary"} <= set(corpus.tasks) for corpus in self.corpora):
            raise ValueError("a corpus has the task health or ordinary, and not both")
        if self.has_task("ordinary") and not self.health.rating:
            raise ValueError("the task ordinary needs [health.rating]")
        return self

    @model_validator(mode="after")
    def _has_what_its_outputs_need(self) -> Self:
        if self.finds_speech and self.extractor.front_end == "waveform":
            raise ValueError("the speech check, which sealing has too, cannot use the waveform front end")
        has_levels = self.extractor.front_end == "harmonicity" or self.backbone
        if self.min_snr_db is not None and not (self.finds_speech and has_levels):
            raise ValueError("min_snr_db needs a speech check and the harmonicity front end")
        if sealing := self.sealing:
            if sealing.through_levels and sealing.rank > max(1, len(self.health.columns)):
                raise ValueError("through_levels gives each value a column of ratings; lower sealing.rank")
            if (levels := sealing.through_levels) and levels.ratings and not self.health.rating:
                raise ValueError("through_levels.ratings needs [health.rating]")
            if "words" in sealing.erase and not self.has_task("words"):
                raise ValueError("erasing words needs a corpus with the task words")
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
