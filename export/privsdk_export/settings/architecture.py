"""The `[extractor]` section of a recipe."""

from typing import Literal, Self

from pydantic import Field, model_validator

from privsdk_export.settings.fields import Count, Section, Width


class Architecture(Section):
    front_end: Literal["filterbank", "waveform", "ripple", "harmonicity"] = "filterbank"
    stem: Width = 32
    blocks: list[Width] = Field(default=[16, 24, 32], min_length=1)
    strides: list[Literal[1, 2]] = [1, 2, 2]
    expansions: list[Count] = [1, 6, 6]
    kernel: Literal[1, 3, 5] = 3
    pooling: Literal["flatten", "mean"] = "flatten"

    @model_validator(mode="after")
    def _describes_each_block(self) -> Self:
        if not len(self.strides) == len(self.expansions) == len(self.blocks):
            raise ValueError("give one stride and one expansion for each block")
        return self
