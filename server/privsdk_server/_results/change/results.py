"""Checking a change record, and making its row."""

from datetime import date
from typing import Any

import numpy as np

from privsdk._protocol import (
    NoisyChangeRecord,
    SessionRecord,
    check_change_record,
    noise_deviation,
    parse_change_record,
)
from privsdk_server._store.schema import VALUE_TYPE
from privsdk_server._studies.days import day_number
from privsdk_server._studies.errors import Refusal
from privsdk_server._studies.models import PinnedMeasures, require_pinned
from privsdk_server._studies.study import Study


def change_row(item: dict[str, object], study: Study, card: PinnedMeasures) -> dict[str, Any]:
    """Return a row of `session_records`, or in a study with noise one of `records`."""
    record = parse_change_record(item)
    require_pinned(record.model_id, record.model_hash, card)
    check_change_record(record, card.id, card.hash, len(card.measures))
    if record.level != study.level:
        raise Refusal(422, "wrong_settings", f"the record is {record.level}, and the study is {study.level}")
    if isinstance(record, NoisyChangeRecord):
        return _noisy_row(record, study)
    if study.epsilon is not None:
        raise Refusal(422, "wrong_settings", "the study takes only records with noise")
    return _session_row(record)


def _session_row(record: SessionRecord) -> dict[str, Any]:
    return {
        "id": record.id,
        "day": day_number(date.fromisoformat(record.day)),
        "position": record.order,
        "task": record.task or "",
        "baseline": record.baseline,
        "reason": record.reason,
        "filled": record.progress and record.progress.filled,
        "needed": record.progress and record.progress.needed,
        "conditions_changed": record.conditions_changed,
        "change": record.change and np.array(record.change, VALUE_TYPE).tobytes(),
        "content": record.to_json(),
    }


def _noisy_row(record: NoisyChangeRecord, study: Study) -> dict[str, Any]:
    noise = record.noise
    if study.epsilon is None:
        raise Refusal(422, "wrong_settings", "the record has noise, and the study has none")
    if noise.epsilon > study.epsilon or (record.period_hours, noise.clip) != (study.period_hours, study.clip):
        needed = f"epsilon {study.epsilon:g} or less for each {study.period_hours} hours"
        raise Refusal(422, "wrong_settings", f"the study takes only {needed}, clipped to {study.clip:g}")
    return {
        "id": record.id,
        "period_start": record.period_start,
        "period_hours": record.period_hours,
        "noise_deviation": noise_deviation(noise.epsilon, noise.clip),
        "noisy_coefficients": np.array(record.change, VALUE_TYPE).tobytes(),
        "content": record.to_json(),
    }
