"""The model card, `model.json`: what a model is, how it was made and what it leaks.

It goes to every phone, so it says nothing about any one person.
"""

from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

CARD_FILE = "model.json"
EXTRACTOR_FILE = "extractor.onnx"
HEAD_FILE = "head.onnx"
CARD_VERSION = 2
NOTICE = "This is not a diagnosis. Its sensitivity to change in a person over time is unvalidated."


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Detector(_Section):
    """Which windows count as speech."""

    aggressiveness: int = Field(default=2, ge=0, le=3)
    min_speech_share: float = Field(default=0.5, gt=0, le=1)
    learned_threshold: float | None = None
    """Windows whose `speech` output is below this are dropped; None if the graph has no such output."""
    graph_only: bool = False
    """Whether that output decides alone, without webrtcvad."""
    min_snr_db: float | None = None
    """Speech that stands less far above its pauses gets no score; None if the graph has no `levels`."""

    @model_validator(mode="after")
    def _has_a_speech_output(self) -> Self:
        if self.learned_threshold is None and (self.graph_only or self.min_snr_db is not None):
            raise ValueError("graph_only and min_snr_db need a learned_threshold")
        return self


class Corpus(_Section):
    name: str
    credit: str


class Training(_Section):
    corpora: list[Corpus]
    speakers: list[str] = []
    """Only cards of the first release name anyone."""
    speaker_count: int = Field(ge=0)
    seed: int
    figures: dict[str, JsonValue] = {}

    @model_validator(mode="before")
    @classmethod
    def _count_named_speakers(cls, fields: object) -> object:
        if isinstance(fields, dict) and isinstance(speakers := fields.get("speakers"), list):
            return {"speaker_count": len(speakers)} | fields
        return fields

    @model_serializer(mode="wrap")
    def _without_empty_speakers(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {name: value for name, value in serialize(self).items() if name != "speakers" or value}


class Scale(_Section):
    """What the head's `estimate` is measured in."""

    name: str
    lowest: float
    highest: float
    usual_error: float = Field(ge=0)
    """The mean distance of the estimate from the rating, on speakers whom the model never heard."""

    @property
    def title(self) -> str:
        return f"{self.name}, from {self.lowest:g} to {self.highest:g}"


class Health(_Section):
    """How to read the output of `head.onnx`."""

    condition: str
    min_windows: int = Field(ge=1)
    threshold: float = Field(ge=0, le=1)
    """The score from which a recording is flagged."""
    better_than_chance: bool = True
    """False if training did not show that, and then nothing is flagged."""
    scale: Scale | None = None

    def flags(self, score: float) -> bool | None:
        return score >= self.threshold if self.better_than_chance else None


class Sealing(_Section):
    """`vectors = code @ basis`, where each value of `code` is one of `levels` values, `step` apart."""

    rank: int = Field(ge=1)
    step: float = Field(gt=0)
    levels: int = Field(ge=2)
    basis: list[list[float]]
    directions: list[str] = []
    """What each row of `basis` follows, where the card says."""


class AuditFigure(_Section):
    """One row of an audit. `value` is None where it was not measured."""

    name: str
    description: str
    value: float | None
    interval: tuple[float, float] | None = None
    note: str = ""
    """What limits it, or why it was not measured."""


class Card(_Section):
    format_version: Literal[1, 2] = 1
    id: str = Field(min_length=1)
    hash: str
    """Covers all that decides the vectors and the score, and not the descriptions or the audit."""
    sample_rate: Literal[16_000] = 16_000
    window_samples: Literal[3200] = 3200
    hop_samples: Literal[3040] = 3040
    detector: Detector = Detector()
    method: str
    privacy: str
    """What the vectors give away, in plain words."""
    licence: str
    training: Training
    health: Health
    sealing: Sealing | None = None
    audit: list[AuditFigure] = []
