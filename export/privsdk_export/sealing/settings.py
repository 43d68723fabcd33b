"""The `[sealing]` section of a recipe."""

from typing import Literal

from pydantic import Field

from privsdk_export.settings import Count, Rate, Section, Weight


class Sealing(Section):
    rank: int = Field(default=1, ge=1, le=32)
    levels: int = Field(default=4, ge=2, le=256)
    reads_nodes: bool = True
    """Whether the projection reads the pruned layers, beside the front end's measures."""
    matched_weight: Rate = 30
    """As in `Health`, and higher: with room for one signal only, a confounder such as age would take it."""
    speaker_penalty: Weight = 0.5
    corpus_penalty: Weight = 0.5
    erase: list[Literal["sex", "words"]] = ["sex"]
    feature_noise: Weight = 0
    weight_penalty: Weight = 0.001
    learning_rate: Rate = 0.003
    steps: Count = 150
    speech_kept: float = Field(default=0.955, gt=0, le=1)
    """The share of validation speech that the learned speech check lets through."""
