"""The `[sealing]` section of a recipe."""

from typing import Literal, Self

from pydantic import Field, model_validator

from privsdk_export.settings.fields import Count, Rate, Section, Weight


class ThroughLevels(Section):
    """Train the pruned layers together with the projection, on the quantised code."""

    steps: Count = 1000
    learning_rate: Rate = 3e-3
    ratings: tuple[float, float] | None = None
    """Those that the lowest and the highest level stand for. By default, the ends of the scale."""
    ordinary_weight: Weight = 1
    """Takes the place of `health.rating.ordinary_weight`."""
    spread_weight: float = Field(default=1, gt=0, le=1)
    """Of the error that comes from windows differing. Below 1, a single window tells less of its speaker."""

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.ratings and self.ratings[0] >= self.ratings[1]:
            raise ValueError("give the lower of the two ratings first")
        return self


class Sealing(Section):
    rank: int = Field(default=1, ge=1, le=32)
    """Values for each window. With `through_levels`, each further one follows `health.rating.also`."""
    levels: int = Field(default=4, ge=2, le=256)
    """Steps of each value. More levels or a higher rank give more to an attacker."""
    dither: float = Field(default=0, ge=0, lt=1)
    """The share of each value's range that is given to noise, once the projection is fitted."""
    through_levels: ThroughLevels | None = None
    """Without it the pruned layers stay frozen, and the settings below fit the projection in closed form."""
    matched_weight: Rate = 2
    """The weight of a matched row against another."""
    speaker_penalty: Weight = 30
    """On the variance between ordinary speakers. A corpus's `weight` is its share of this."""
    corpus_penalty: Weight = 5
    """On the distance of each `speaker` corpus's mean from the controls' mean."""
    erase: list[Literal["sex", "words"]] = ["sex"]
    """The weights hold no linear trace of these. `words` is the word head's three strongest directions."""
    feature_noise: Weight = 0
    """Its square is added to the ridge, which is what noise of that deviation would do."""
    weight_penalty: Weight = 0.1
    """A ridge on each standardised input."""
