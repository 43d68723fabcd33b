"""The `[sealing]` section of a recipe."""

from typing import Literal

from pydantic import Field

from privsdk_export.settings.fields import Count, Rate, Section, Weight


class Sealing(Section):
    rank: int = Field(default=1, ge=1, le=32)
    levels: int = Field(default=4, ge=2, le=256)
    reads_nodes: bool = True
    """Whether the projection reads the pruned layers, beside the front end's measures."""
    matched_weight: Rate = 2
    speaker_penalty: Weight = 30
    corpus_penalty: Weight = 5
    erase: list[Literal["sex", "words"]] = ["sex"]
    feature_noise: Weight = 0
    weight_penalty: Weight = 0.1
    node_penalty: Weight = 10
    """Added to `weight_penalty` for the pruned layers, which have already seen the labels."""
    speech_kept: float = Field(default=0.955, gt=0, le=1)
    """The share of validation speech that the learned speech check lets through."""
    # Released recipes may set these two. A fit in closed form has no use for them.
    learning_rate: Rate = 0.003
    steps: Count = 150
