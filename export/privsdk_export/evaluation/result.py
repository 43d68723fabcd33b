"""What an audit found. `Audit` is the format of audit.json."""

import datetime
from typing import Literal

from pydantic import Field

from privsdk_export.evaluation.bootstrap import Estimate, Record

LOG_MEL = "log-mel"
RANDOM = "random"

Kind = Literal["model", "baseline", "files", "control"]
Verdict = Literal["pass", "miss", "inconclusive", "not measured", "no threshold"]


class Measurement(Record):
    """Without an `estimate` the figure was not measured, and `note` says why."""

    name: str
    estimate: Estimate | None = None
    verdict: Verdict = "not measured"
    note: str = ""
    speakers: int | None = None
    speech_seconds: float | None = None
    """How much speech the attacker had for each decision."""
    attacker: str | None = None
    """The strongest of `attackers`."""
    attackers: dict[str, float] = {}
    length_alone: float | None = None
    """What the number and the times of the vectors give, without their values."""
    by_corpus: dict[str, Estimate] = {}


class CurvePoint(Record):
    sentences: int
    speech_seconds: float
    speakers: int
    eer: Estimate


class Curve(Record):
    """Linkability in one corpus, with the same amount of speech on both sides."""

    corpus: str
    points: list[CurvePoint]
    extrapolated: list[tuple[float, float]]
    """Seconds and EER, up to an hour. Simulated, not measured."""


class CorpusScores(Record):
    corpus: str
    speakers: int
    spread: Estimate
    flagged: Estimate


class RatedEstimates(Record):
    column: str
    pairs: list[tuple[float, float]]
    """Each recording's rating, and the estimate of a model that never heard its speaker."""


class Reconstruction(Record):
    text: str
    file: str
    """The name of the recording that was rebuilt."""
    wav_base64: str = Field(repr=False)


class FeatureSet(Record):
    name: str
    kind: Kind
    identity: str
    measurements: dict[str, Measurement]
    curves: list[Curve] = []
    corpus_scores: list[CorpusScores] = []
    estimates: RatedEstimates | None = None
    reconstructions: list[Reconstruction] = []


class CorpusUsed(Record):
    name: str
    roles: list[str]
    credit: str
    recordings: int
    speakers: int
    scored_speakers: int


class Audit(Record):
    format_version: Literal[1, 2, 3] = 3
    """Version 1 has no date, and its intervals are the bootstrap's percentiles. Version 2 has no ratings."""
    date: datetime.date | None = None
    privsdk_version: str
    part: Literal["test", "validation"]
    effort: str
    data_fingerprint: str
    corpora: list[CorpusUsed]
    thresholds: dict[str, float]
    verdict: Verdict
    """Of the first feature set, over all thresholds."""
    feature_sets: list[FeatureSet]
