"""The `[extractor]` section of a recipe."""

from typing import Literal, Self

from pydantic import Field, model_validator

from privsdk_export.settings.fields import Count, Section, Width


class Architecture(Section):
    front_end: Literal["filterbank", "waveform", "ripple", "harmonicity"] = "filterbank"
    """`filterbank` is 40 log-mel bands in 19 frames, and `waveform` the samples, as in the paper.

    `ripple` is nine frames of 48 mel bands, the pitch, and 16 measures of how cleanly the voice repeats.
    `harmonicity` is five frames of 46 measures of periodicity, pitch, spectrum and steadiness.
    """
    stem: Width = 32
    """The first layer's channels."""
    blocks: list[Width] = Field(default=[16, 24, 32], min_length=1)
    """Each block's channels. `strides` and `expansions` have one entry for each block too."""
    strides: list[Literal[1, 2]] = [1, 2, 2]
    expansions: list[Count] = [1, 6, 6]
    kernel: Literal[1, 3, 5] = 3
    """In frames."""
    pooling: Literal["flatten", "mean"] = "flatten"

    @model_validator(mode="after")
    def _describes_each_block(self) -> Self:
        if not len(self.strides) == len(self.expansions) == len(self.blocks):
            raise ValueError("give one stride and one expansion for each block")
        return self
