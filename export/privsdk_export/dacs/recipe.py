"""A DACS recipe: the corpora, the encoder, and the protections to train and compare."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from privsdk_export.dacs.card import MAX_P
from privsdk_export.settings import fields
from privsdk_export.settings.fields import Count, Lower, Rate, Section, Share, Weight, Width
from privsdk_export.settings.files import read_settings

UNPROTECTED = "unprotected"

Part = Literal["train", "validation", "test"]
_Percent = Annotated[int, Field(ge=-MAX_P, le=MAX_P)]
_Steps = Annotated[int, Field(ge=0)]


class Corpus(fields.Corpus):
    name: str
    tasks: list[Literal["words", "condition"]] = Field(min_length=1)
    part: Part | None = None
    """Puts the whole corpus in one part."""
    recordings_per_speaker: dict[Part, Count] = {}
    """The most that are used, by part."""


class Planted(Section):
    """An invented condition, as a positive control: it lies in known nodes, so it can be hidden."""

    nodes: Count = 8
    shift: Rate = 0.5
    """Between the two groups, in the mean standard deviation of a node."""


class Rating(Section):
    """A column of numbers in the manifest, which takes the place of its labels."""

    column: str
    positive_from: float


class Condition(Section):
    column: Literal["label", "sex"] = "label"
    positive: Lower = "pathological"
    negative: Lower = "healthy"
    rating: Rating | None = None
    planted: Planted | None = None


class Encoder(Section):
    model: str = "facebook/wav2vec2-base-960h"
    """Any CTC model, by name or folder."""
    fine_tuned_layers: _Steps | Literal["all"] = 0
    """Counted from the top."""
    bfloat16: bool = False
    weight_bits: Literal[4, 8] = 8
    """Of the matrices in `encoder-int8.onnx`. With 4 it is smaller and slower, and still computes in 8."""


class Recognition(Section):
    """Training of the decoder, and of any fine-tuned layers."""

    steps: _Steps = 200
    # Ten times this more than doubles the word error rate of wav2vec2-base on validation speakers.
    learning_rate: Rate = 1e-5
    batch_frames: Count = 1500


class Classifier(Section):
    """The condition classifier, on an utterance's mean, that the published gate trains against."""

    width: Width = 128
    steps: Count = 300
    learning_rate: Rate = 1e-3


class Gate(Section):
    width: Width = 128
    steps: Count = 200
    learning_rate: Rate = 1e-3
    batch_frames: Count = 1500
    temperature: Rate = 1
    """Of the Gumbel-softmax. The paper gives neither this nor `reversal`, the reversed gradient's scale."""
    reversal: Weight = 0.5
    patient_weight: Share = 0.9
    """Of the recall loss."""
    margin_scale: Rate = 30
    """With `margin`, of the additive-margin loss."""
    margin: Weight = 0.4


class Protection(Section):
    method: Literal["none", "reversal", "toggling", "align", "matching"] = "toggling"
    """`toggling` is DACS as published, `reversal` and `align` its baselines, and `matching` the variant."""
    branches: Literal[1, 2] = 2
    """1 keeps only the branch that is sent."""
    recall_loss: bool = True
    """Without it, cross-entropy is used."""
    margin_loss: bool = True
    masked_share: Share = 0.5
    """Of the nodes, for `align` and `matching`."""
    p: _Percent = 0
    sweep: list[_Percent] = []
    """Values of P to measure, beside the one that is deployed."""
    release: Literal["embeddings", "tokens", "text"] = "embeddings"
    """`tokens` is each frame's best token, which is the text with its timing."""

    @property
    def has_gate(self) -> bool:
        return self.method in ("toggling", "align", "matching")

    @model_validator(mode="after")
    def _p_needs_a_gate(self) -> Self:
        if (self.p or self.sweep) and not self.has_gate:
            raise ValueError("p and sweep need the method toggling, align or matching")
        return self


class Recipe(Section):
    id: str = Field(min_length=1)
    licence: str = "Not stated"
    caveat: str = ""
    seed: int = Field(default=0, ge=0)
    split: Path | None = None
    deploy: str = "dacs"
    corpora: list[Corpus]
    condition: Condition = Condition()
    encoder: Encoder = Encoder()
    recognition: Recognition = Recognition()
    classifier: Classifier = Classifier()
    gate: Gate = Gate()
    protections: dict[str, Protection] = {"dacs": Protection()}

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        for task in ("words", "condition"):
            if not any(task in corpus.tasks for corpus in self.corpora):
                raise ValueError(f"no corpus has the task {task}")
        if self.condition.positive == self.condition.negative:
            raise ValueError("condition.positive and condition.negative are the same")
        if UNPROTECTED in self.protections:
            raise ValueError(f"{UNPROTECTED} is always measured, so no protection may take that name")
        if self.deploy not in self.protections:
            raise ValueError(f"deploy must name one of the protections: {', '.join(self.protections)}")
        reverses = any(protection.method == "reversal" for protection in self.protections.values())
        if reverses and not (self.encoder.fine_tuned_layers and self.recognition.steps):
            raise ValueError("the method reversal needs encoder.fine_tuned_layers and recognition.steps")
        if self.condition.planted and self.encoder.fine_tuned_layers:
            raise ValueError("a condition is planted after the encoder, so fine_tuned_layers must be 0")
        return self


def read_recipe(path: Path, data: Path | None = None) -> Recipe:
    """Read a recipe. Manifests are found from `data`, and other paths from the file that names them."""
    recipe = read_settings(path, Recipe, "dacs")
    folder = data or path.parent
    corpora = fields.found_from(folder, recipe.corpora)
    encoder = recipe.encoder
    if (folder / encoder.model).is_dir():
        encoder = encoder.model_copy(update={"model": str(folder / encoder.model)})
    split = recipe.split and path.parent / recipe.split
    return recipe.model_copy(update={"corpora": corpora, "encoder": encoder, "split": split})
