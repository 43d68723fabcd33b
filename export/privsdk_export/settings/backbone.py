"""The recipe of a backbone and of the speaker model that starts from it."""

from pathlib import Path

from pydantic import Field

from privsdk_export.settings import fields
from privsdk_export.settings.architecture import Architecture
from privsdk_export.settings.fields import Count, Rate, Section, Weight, Width
from privsdk_export.settings.files import read_settings


class Corpus(fields.Corpus):
    name: str
    copies: Rate = 1
    """How many random segments are cut for each segment's length of audio."""
    taught: float = Field(default=1, ge=0, le=1)
    """The share of them that the costly teacher hears. The rest serve only the speaker model."""
    noise: bool = False
    """Whether the corpus holds backgrounds to mix in, and no speakers."""


class Teacher(Section):
    name: str
    """A Hugging Face speech encoder, by name or folder, with at most 768 values a frame."""
    layer: int = Field(default=0, ge=0)
    """How many of its transformer layers are applied."""
    bfloat16: bool = False
    """Quicker on a processor that has it, and much slower on one that does not."""
    credit: str = ""


class Schedule(Section):
    steps: int = Field(ge=10)
    learning_rate: Rate
    batch_segments: int = Field(default=192, ge=2)
    weight_decay: Weight = 0.02


class Distillation(Schedule):
    segment_weight: Weight = 1
    """Of the error in a segment's mean, against that in its windows."""


class SpeakerModel(Schedule):
    id: str
    dimensions: Width = 64
    margin: Weight = 0.2
    spectral_shift: Weight = 0
    """Of each segment's features, in their standard deviations, drawn anew at each step."""


class BackboneRecipe(Section):
    id: str
    licence: str = "Not stated"
    seed: int = Field(default=0, ge=0)
    split: Path | None = None
    corpora: list[Corpus] = Field(min_length=1)
    hearings: Count = 1
    """Rooms, noises and codecs for each segment. They share one pass of the teacher."""
    teacher: Teacher
    extractor: Architecture
    distillation: Distillation
    speaker_model: SpeakerModel | None = None


def read_backbone_recipe(path: Path, data: Path | None = None) -> BackboneRecipe:
    recipe = read_settings(path, BackboneRecipe, "backbone")
    corpora = fields.found_from(data or path.parent, recipe.corpora)
    return recipe.model_copy(
        update={"corpora": corpora, "split": recipe.split and path.parent / recipe.split}
    )
