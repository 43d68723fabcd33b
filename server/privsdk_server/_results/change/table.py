"""The table of a study of change: one row a session, or with noise one row a period."""

import json
from collections.abc import Iterator

import sqlalchemy as sa

from privsdk._change import in_words
from privsdk._core import Measure
from privsdk._protocol import NoisyChangeRecord, SessionRecord
from privsdk_server._results.change.stored import padded
from privsdk_server._results.table import (
    IDS,
    REASONS,
    WEEK,
    Column,
    Source,
    number,
    timestamp,
)
from privsdk_server._studies.days import date_of
from privsdk_server._studies.models import PinnedMeasures
from privsdk_server._studies.tasks import LISTENING

_OWN_SPREADS = (
    "own spreads: the difference from the person's baseline, divided by how much their sessions usually "
    "vary. 0 is their usual, and most usual sessions lie between -2 and 2"
)
_NOTHING = dict.fromkeys(("change", "distance", "conditions_changed", "measures", "endpoints"))
_SESSION = [
    Column("date", "The participant's own date", "date"),
    Column("day_order", "How many sessions the phone had made that day before this one", "integer"),
    Column("task", f"The task's name, or {LISTENING} for unprompted speech"),
    Column(
        "status",
        "compared, baseline (the session went into the baseline), unusable, or replaced (the person did it "
        "again, and only that counts). A row of clinical scores has score",
    ),
    Column("reason", f"Why the session was unusable: {REASONS}"),
    Column("baseline_filled", "The sessions in the baseline, this one included", "integer"),
    Column("distance", "How far the session is from the person's usual, where 1 is the limit", "number"),
    Column("unusual", "Whether the distance is above 1", "yesno"),
    Column("lasting", "Whether this session and those before it show a lasting change", "yesno"),
    Column("lasting_measures", "The measures of the lasting change, each with up or down"),
    Column(
        "conditions_changed",
        "Whether the background noise, the echo, other voices or the microphone differ from the baseline's. "
        "Some measures may then have moved without any change in the person",
        "yesno",
    ),
    Column("others_percent", "The share of speech that was rejected as another person's", "integer", "%"),
]
_WORDS = [
    Column("lasting_words", "The lasting change as a clinician would say it"),
    Column("lasting_outlook", "Whether that is worse, better or neither. Worse if any of its measures is"),
]
_PERIOD = [
    Column("period_start", "When the period began, in UTC"),
    Column("period_hours", "The length of the period", "integer"),
    Column("epsilon", "The record's epsilon", "number"),
    Column("noise_deviation", "The standard deviation added to each change", "number", _OWN_SPREADS),
]
_ORIGIN = [
    Column(
        "baseline",
        "The baseline's random id. A new one is a new phone or newer measures, not a change in the person",
    ),
    Column("consent", "The consent version of the link that uploaded it"),
    Column("model_id", "The version of the measures"),
    Column("received", "The day of the upload, in UTC", "date"),
]


def endpoint_unit(measure: Measure) -> str:
    return "percent change" if measure.endpoint.endswith("_percent") else measure.unit


def session_columns(
    source: Source, card: PinnedMeasures, level: str, endpoints: dict[str, Measure]
) -> list[Column]:
    values = [
        Column(m.name, f"{m.title}. {_meaning(m)}", "number", m.unit, identifies=True)
        for m in card.measures
        if level == "measures"
    ]
    changes = _changes(card, "change from the baseline")
    how = "an endpoint, as the change from the person's baseline in real units"
    real = [
        Column(name, f"{m.title}: {how}. {_meaning(m)}", "number", endpoint_unit(m))
        for name, m in endpoints.items()
    ]
    return [*IDS, *_SESSION, *source.group_columns(), *changes, *real, *values, *_ORIGIN, WEEK, *_WORDS]


def period_columns(source: Source, card: PinnedMeasures) -> list[Column]:
    changes = _changes(card, "mean change, all tasks, with noise")
    return [*IDS, *_PERIOD, *source.group_columns(), *changes, *_ORIGIN]


def _changes(card: PinnedMeasures, how: str) -> list[Column]:
    return [
        Column(f"{m.name}_change", f"{m.title}: {how}. {_meaning(m)}", "number", _OWN_SPREADS)
        for m in card.measures
    ]


def _meaning(measure: Measure) -> str:
    steadiness = "Leave it out where conditions_changed is 1" if measure.sensitive else "It holds in any room"
    worse = f"{measure.worse.capitalize()} is worse" if measure.worse else "Neither way is worse"
    return f"{measure.meaning.rstrip('.')}. {worse}. {steadiness}"


def session_rows(
    source: Source, card: PinnedMeasures, level: str, endpoints: dict[str, Measure]
) -> Iterator[list[object]]:
    for person, row in source.records():
        record = SessionRecord.model_validate_json(row.content)
        if row.replaced:
            record = record.model_copy(update=_NOTHING)
        values = padded(record.measures, card) if level == "measures" else []
        numbers = map(
            number, [*padded(record.change, card), *map((record.endpoints or {}).get, endpoints), *values]
        )
        cells = [*_session(record, row), *source.group_cells(person), *numbers, *_origin(record, row)]
        lasting = json.loads(row.lasting or "{}")
        words = in_words(lasting, card.measures) if lasting else (None, None)
        yield [record.id, person.row.pseudonym, *cells, person.week_of(row.day), *words]


def period_rows(source: Source) -> Iterator[list[object]]:
    for person, row in source.records():
        record = NoisyChangeRecord.model_validate_json(row.content)
        noise = number(record.noise.epsilon), number(row.noise_deviation)
        period = timestamp(record.period_start), record.period_hours, *noise
        cells = [*period, *source.group_cells(person), *map(number, record.change), *_origin(record, row)]
        yield [record.id, person.row.pseudonym, *cells]


def _origin(record: SessionRecord | NoisyChangeRecord, row: sa.Row) -> list[object]:
    return [record.baseline, row.consent, record.model_id, date_of(row.received_day)]


def _session(record: SessionRecord, row: sa.Row) -> list[object]:
    lasting = json.loads(row.lasting or "{}")
    # A session that arrived during the export has not been judged.
    verdicts = record.unusual, row.lasting and bool(lasting), record.conditions_changed
    unusual, lasts, conditions_changed = (None if one is None else int(one) for one in verdicts)
    return [
        record.day,
        record.order,
        record.task or LISTENING,
        "replaced"
        if row.replaced
        else "compared"
        if record.change
        else "baseline"
        if record.progress
        else "unusable",
        record.reason,
        row.filled,
        number(record.distance),
        unusual,
        lasts,
        ", ".join(f"{name} {'up' if sign > 0 else 'down'}" for name, sign in lasting.items()),
        conditions_changed,
        record.others_percent,
    ]
