"""The table of a study of change: one row a session, or with noise one row a period."""

import json
from collections.abc import Iterator

import numpy as np
import sqlalchemy as sa

from privsdk._core import NoisyChangeRecord, SessionRecord, parse_change_record
from privsdk_server._days import date_of
from privsdk_server._export.columns import Column, group_cells, group_columns, timestamp
from privsdk_server._export.source import Source
from privsdk_server._models import PinnedMeasures
from privsdk_server._spreadsheet import as_text
from privsdk_server._tasks import LISTENING

_SESSION = [
    Column("date", "The participant's own date", "date"),
    Column("day_order", "How many sessions the phone had made that day before this one", "integer"),
    Column("task", f"The task's name, or {LISTENING} for unprompted speech"),
    Column("status", "compared, baseline (the session went into the baseline) or unusable"),
    Column("reason", "Why the session was unusable"),
    Column("baseline_filled", "The sessions in the baseline, this one included", "integer"),
    Column("distance", "How far the session is from the person's usual, where 1 is the limit", "number"),
    Column("unusual", "Whether the distance is above 1", "yesno"),
    Column("lasting", "Whether this session and those before it show a lasting change", "yesno"),
    Column("lasting_measures", "The measures of the lasting change, each with up or down"),
    Column("conditions_changed", "Whether the room or the microphone differs from the baseline's", "yesno"),
    Column("others_percent", "The share of speech that was rejected as another person's", "integer", "%"),
]
_PERIOD = [
    Column("period_start", "When the period began, in UTC"),
    Column("period_hours", "The length of the period", "integer"),
    Column("epsilon", "The record's epsilon", "number"),
    Column("noise_deviation", "The standard deviation added to each change", "number", "own spreads"),
]
_ORIGIN = [
    Column("baseline", "The baseline's random id. A new one is a new phone, not a change in the person"),
    Column("consent", "The consent version of the link that uploaded it"),
    Column("model_id", "The version of the measures"),
    Column("received", "The day of the upload, in UTC", "date"),
]


def columns(source: Source, card: PinnedMeasures) -> list[Column]:
    how = "change from the baseline" if source.study.has_sessions else "mean change, all tasks, with noise"
    changes = [
        Column(f"{m.name}_change", f"{m.title}: {how}", "number", "own spreads") for m in card.measures
    ]
    values = [Column(m.name, m.title, "number", m.unit, identifies=True) for m in card.measures]
    return [
        Column("record_id", "The record's random id"),
        Column("pseudonym", "The participant"),
        *(_SESSION if source.study.has_sessions else _PERIOD),
        *group_columns(source),
        *changes,
        *(values if source.study.level == "measures" else []),
        *_ORIGIN,
    ]


def rows(source: Source, card: PinnedMeasures) -> Iterator[list[object]]:
    absent = [None] * len(card.measures)
    for person, row in source.records():
        record = parse_change_record(row.content)
        numbers = list(record.change or absent)
        if isinstance(record, SessionRecord) and source.study.level == "measures":
            numbers += record.measures or absent
        yield [
            as_text(record.id),
            as_text(person.pseudonym),
            *(_session(record, row) if isinstance(record, SessionRecord) else _period(record, row)),
            *group_cells(source, person),
            *map(_number, numbers),
            as_text(record.baseline),
            as_text(row.consent),
            as_text(record.model_id),
            date_of(row.received_day),
        ]


def _session(record: SessionRecord, row: sa.Row) -> list[object]:
    lasting = json.loads(row.lasting or "{}")
    verdicts = record.unusual, lasting, record.conditions_changed
    unusual, lasts, conditions_changed = (int(bool(one)) if record.change else None for one in verdicts)
    return [
        record.day,
        record.order,
        as_text(record.task or LISTENING),
        "compared" if record.change else "baseline" if record.progress else "unusable",
        record.reason,
        row.filled,
        _number(record.distance),
        unusual,
        lasts,
        ", ".join(f"{name} {'up' if sign > 0 else 'down'}" for name, sign in lasting.items()),
        conditions_changed,
        record.others_percent,
    ]


def _period(record: NoisyChangeRecord, row: sa.Row) -> list[object]:
    return [timestamp(record.period_start), record.period_hours, record.noise.epsilon, row.noise_deviation]


def _number(value: float | None) -> str | None:
    """Without an exponent, which REDCap's older versions refuse."""
    if value is None:
        return None
    return np.format_float_positional(value, trim="-") if "e" in (text := repr(value)) else text
