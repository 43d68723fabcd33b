"""The table of a study of vectors: one row a record, with its score."""

from collections.abc import Iterator

from privsdk._core import Card
from privsdk._protocol import Record, coefficients, parse_record
from privsdk_server._results.table import (
    IDS,
    REASONS,
    WEEK,
    Column,
    Source,
    number,
    timestamp,
)
from privsdk_server._studies.days import DAY_SECONDS, date_of

_COLUMNS = [
    *IDS,
    Column("period_start", "When the record's period began, in UTC"),
    Column("period_hours", "The length of the period", "integer"),
    Column("task", "The task, if the speech was prompted"),
    Column("level", "ordered, unordered or pooled"),
    Column("speech_seconds", "Seconds of speech, rounded down", "number"),
    Column("rows", "The number of vectors", "integer"),
    Column("reason", f"Why there are no vectors: {REASONS}"),
    Column("score", "The head's probability. Empty without enough speech, and with noise", "number"),
    Column(
        "flagged",
        "Whether the score reaches the threshold. Empty if the model is no better than chance",
        "yesno",
    ),
    Column("noisy_score", "With noise: the head's score, which is biased", "number"),
    Column("epsilon", "With noise: the record's epsilon", "number"),
    Column("noise_deviation", "With noise: the standard deviation added to each coefficient", "number"),
    Column("note", "Why a score is absent or needs care"),
    Column("consent", "The consent version of the link that uploaded it"),
    Column("model_id", "The model that made the vectors"),
    Column("model_hash", "That model's content hash"),
    Column("received", "The day of the upload, in UTC", "date"),
]


def columns(source: Source, card: Card) -> list[Column]:
    means = [
        Column(f"c{index}", f"The mean of coefficient {index}", "number") for index in range(_rank(card))
    ]
    return [*_COLUMNS, *means, *(source.group_columns() if source.has_groups else []), WEEK]


def _rank(card: Card) -> int:
    return card.sealing.rank if card.sealing else 0


def rows(source: Source, card: Card) -> Iterator[list[object]]:
    rank = _rank(card)
    for person, row in source.records():
        record = parse_record(row.content)
        score = None if record.noise else row.score
        flagged = None if score is None else card.health.flags(score)
        means = coefficients(record, card).mean(axis=0).tolist() if rank and record.vectors else [None] * rank
        yield [
            record.id,
            person.row.pseudonym,
            timestamp(record.period_start),
            record.period_hours,
            record.task,
            record.level,
            number(record.speech_seconds),
            record.vectors.rows if record.vectors else 0,
            record.reason,
            number(score),
            None if flagged is None else int(flagged),
            number(row.score if record.noise else None),
            number(record.noise.epsilon if record.noise else None),
            number(row.noise_deviation),
            _note(record, row.score, card),
            row.consent,
            record.model_id,
            record.model_hash,
            date_of(row.received_day),
            *map(number, means),
            *(source.group_cells(person) if source.has_groups else []),
            person.week_of(record.period_start // DAY_SECONDS),
        ]


def _note(record: Record, score: float | None, card: Card) -> str | None:
    if record.vectors is None:
        return None
    if record.noise:
        return "has noise and may be a silent period; average the coefficients and not the scores"
    if score is None:
        too_few = record.level != "pooled" and record.vectors.rows < card.health.min_windows
        return "too little speech for a score" if too_few else "the head could not score it"
    if record.level == "pooled" and not card.sealing:
        return "the score of a pooled vector is not calibrated for this model"
    return None
